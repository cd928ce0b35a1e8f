"""What the forms of `*` are made of."""

from steed.model import arrays
from steed.model.shapes import object_of
from steed.plan.functions.function import ANY, Function

FUNCTIONS: dict[str, Function] = {
    # Unlike an object that a query writes out, it leaves a missing key out.
    "document": Function(
        (ANY,),
        lambda names, *shapes: object_of(dict(zip(names, shapes, strict=True))),
        lambda names, *members: arrays.make_objects(names, members, members[0].size),
        variadic=True,
        takes_constants=False,
    ),
}
