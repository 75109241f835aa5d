"""Makes traces of other programs' logs, and writes traces out for them.

A reader gives a log as `Table`s, a few thousand rows each. Those are checked into `Steps`, which are cut into shards.
"""
