"""The addons, in the order in which they see each event."""

from ctxmeter_addon.hosts import ProviderHosts
from ctxmeter_addon.privacy import LoopbackOnly, QuietLog
from ctxmeter_addon.recording import Recording
from ctxmeter_addon.rewriting import Rewriter


def build() -> list[object]:
    recording = Recording()
    rewriter = Rewriter(recording.started)
    return [
        LoopbackOnly(),
        QuietLog(),
        ProviderHosts(recording.note_passed_host),
        rewriter,
        recording,
        rewriter.replies,
    ]
