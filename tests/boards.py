from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def scalars(folder):
    """What TensorBoard would show: (step, value) pairs by tag."""
    events = EventAccumulator(str(folder), {"scalars": 0}).Reload()
    return {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
