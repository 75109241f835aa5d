"""PPO's whole loss and its gradient in one compiled pass, for a single choice of action on the CPU.

In torch they are some eighty small operations, which cost as much as half of a small network.
"""

from typing import NamedTuple

import numpy as np

from sparring.envs.core.jit.compiling import arithmetic_jit, builtin_rule


class Played(NamedTuple):
    """A rollout, with a row for each step."""

    masks: np.ndarray
    actions: np.ndarray
    targets: np.ndarray  # the action's log-probability then, the advantage, the return, and the step's weight
    reference_logits: np.ndarray


class Coefficients(NamedTuple):
    total: float  # of the minibatch's weights
    clip_range: float
    value: float
    entropy: float
    barrier: float
    reference: float
    has_reference: bool


@builtin_rule
def _softmax(logits: np.ndarray, legal: np.ndarray, probs: np.ndarray, log_probs: np.ndarray) -> None:
    """Both are 0 for an illegal action."""
    largest = np.float32(-np.inf)
    total = np.float32(0)
    for action in range(len(legal)):
        largest = max(largest, logits[action]) if legal[action] else largest
    for action in range(len(legal)):
        probs[action] = np.exp(logits[action] - largest) if legal[action] else 0
        total += probs[action]
    offset = largest + np.log(total)
    for action in range(len(legal)):
        probs[action] /= total
        log_probs[action] = logits[action] - offset if legal[action] else 0


@arithmetic_jit
def ppo_loss_gradient(
    outputs: np.ndarray, rows: np.ndarray, played: Played, coefs: Coefficients
) -> tuple[np.ndarray, ...]:
    """`outputs` has the logits and then the values, shaped [output, step]. Gives the loss's gradient by them, and
    `PPO.update_metrics`."""
    actions = played.masks.shape[1]
    metrics = np.zeros(6)
    grad_outputs = np.zeros_like(outputs)
    logits = outputs[:actions]
    values = outputs[actions]
    grad_logits = grad_outputs[:actions]
    grad_values = grad_outputs[actions]
    scratch = np.zeros((4, len(logits)), np.float32)
    probs = scratch[0]
    log_probs = scratch[1]
    ref_probs = scratch[2]
    ref_log_probs = scratch[3]
    for step, row in enumerate(rows):
        old_log_prob, advantage, target, weight = played.targets[row]
        if weight == 0:
            continue
        weight = weight / coefs.total
        chosen = played.actions[row]
        _softmax(logits[:, step], played.masks[row], probs, log_probs)
        if coefs.has_reference:
            _softmax(played.reference_logits[row], played.masks[row], ref_probs, ref_log_probs)
        entropy = divergence = 0.0
        legal = played.masks[row]
        uniform = 1 / np.count_nonzero(legal) if coefs.barrier else 0.0
        for action in range(len(probs)):
            entropy -= probs[action] * log_probs[action]
            divergence += ref_probs[action] * (ref_log_probs[action] - log_probs[action])
        log_ratio = log_probs[chosen] - old_log_prob
        error = values[step] - target
        ratio = np.exp(log_ratio)
        clipped = min(max(ratio, 1 - coefs.clip_range), 1 + coefs.clip_range)
        surrogate = min(ratio * advantage, clipped * advantage)
        terms = (-surrogate, 1.0 * error**2, entropy, ratio - 1.0 - log_ratio, 1.0 * (ratio != clipped), divergence)
        for index, term in enumerate(terms):
            metrics[index] += weight * term

        is_clipped = ratio > clipped if advantage > 0 else ratio < clipped
        policy_term = 0.0 if is_clipped else surrogate
        for action in range(len(probs)):
            grad = policy_term * (probs[action] - (action == chosen))
            grad += coefs.entropy * probs[action] * (log_probs[action] + entropy)
            grad += coefs.barrier * (probs[action] - uniform * legal[action])
            grad_logits[action, step] = weight * (grad + coefs.reference * (probs[action] - ref_probs[action]))
        grad_values[step] = weight * 2 * coefs.value * error
    return grad_outputs, metrics.astype(np.float32)
