"""`compress`: shrink each tool result by its structure before its first send."""

from ctxmeter.compressors.router import Compressed, compress_result
from ctxmeter.compressors.visible import Visible
from ctxmeter.conversation import Block
from ctxmeter.strategies.birth import AtBirth
from ctxmeter.strategies.edit import EditKind
from ctxmeter.strategies.policy import Moment


class Compress(AtBirth):
    kind = EditKind.COMPRESS
    needs = frozenset({kind})

    def shrink(self, moment: Moment, result: Block, call: Block | None, visible: Visible) -> Compressed | None:
        return compress_result(result.text, call, moment.route, visible)
