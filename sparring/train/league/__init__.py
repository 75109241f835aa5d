"""AlphaStar's league (Vinyals et al., 2019), for games of two different sides."""
