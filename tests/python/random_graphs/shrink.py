"""Makes a failing case smaller while it still fails."""

from dataclasses import replace


def pruned(case):
    wanted, nodes = set(case.outputs), []
    for node in reversed(case.nodes):
        if wanted.intersection(node.outputs):
            wanted.update(node.inputs)
            nodes.append(node)
    return replace(case, nodes=nodes[::-1])


def smaller_cases(case):
    """The boldest cuts come first."""
    made = [value for node in case.nodes for value in node.outputs]
    for value in made:
        if case.outputs != [value]:
            yield pruned(replace(case, outputs=[value]))
    for value in case.outputs if len(case.outputs) > 2 else []:
        yield pruned(replace(case, outputs=[other for other in case.outputs if other is not value]))
    for node in reversed(case.nodes):
        # Its results become inputs. Shapes stay: as data, they would make another kind of model.
        if node.outputs[0].dtype != "int64" and not set(node.outputs) & set(case.outputs):
            yield pruned(replace(case, nodes=[other for other in case.nodes if other is not node]))
    for run in case.runs if len(case.runs) > 1 else []:
        yield replace(case, pinned_run=run)


def shrink(case, fails):
    while smaller := next(filter(fails, smaller_cases(case)), None):
        case = smaller
    return case
