"""The network that reads words: each letter among its neighbours, with a box for each."""

import string
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from scenetext_torch.ops.groups import group_mean
from scenetext_torch.ops.layers import ConvBnRelu
from scenetext_torch.ops.transfers import to_device
from scenetext_torch.reader.crops import COLUMN, CropBatch

WESTERN = (
    string.digits
    + string.ascii_letters
    + ".,:;!?¡¿'\"-/&()#*+=_%@£$€°"
    + "àáâãäåæçèéêëìíîïñòóôõöøœùúûüÿß"
    + "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØŒÙÚÛÜ"
)
BLANK, FOREIGN, SPACE, FIRST_LETTER = range(4)
"""The classes of a frame. `FOREIGN` is any character outside the alphabet."""
UPRIGHT, TURNED, CLUTTER = range(3)
"""What a whole crop can be."""
FRAME = 2
"""Pixels from one frame to the next."""
BOX_UNIT = 8.0
_WIDTH, _FRAME_FEATURES = 192, 112


@dataclass(frozen=True)
class ReaderOutput:
    """The reader's answer for the F frames of N words, one word after another."""

    letters: Tensor
    """F×classes logits."""
    boxes: Tensor
    """F×4: the box of the character at each frame, from the frame's middle, in `BOX_UNIT`s."""
    kinds: Tensor
    """N×3 logits."""


class Reader(nn.Module):
    """A letter sees about three others on each side, and a summary of its whole word."""

    def __init__(self, alphabet: str) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.shapes = nn.ModuleList(
            [
                ConvBnRelu(3, 24, stride=2, kernel=4),
                ConvBnRelu(24, 56, stride=2),
                ConvBnRelu(56, 56),
                ConvBnRelu(56, 96, stride=(2, 1)),
                ConvBnRelu(96, 96),
                ConvBnRelu(96, _WIDTH, kernel=(4, 1), padding=0),
            ]
        )
        self.neighbours = nn.ModuleList(
            ConvBnRelu(_WIDTH, _WIDTH, kernel=(1, 3), padding=(0, reach), dilation=reach)
            for reach in (1, 2, 2, 1)
        )
        self.summary = nn.Sequential(nn.Linear(_WIDTH, 64), nn.ReLU())
        self.advice = nn.Linear(64, _WIDTH)
        self.frames = ConvBnRelu(_WIDTH, COLUMN // FRAME * _FRAME_FEATURES, kernel=1, padding=0)
        self.letters = nn.Linear(_FRAME_FEATURES, FIRST_LETTER + len(alphabet))
        self.boxes = nn.Linear(_FRAME_FEATURES, 4)
        self.kinds = nn.Linear(64, 3)
        self.to(memory_format=torch.channels_last)

    def forward(self, strip: CropBatch) -> ReaderOutput:
        strip = to_device(strip, self.letters.weight.device)
        features, word = strip.pixels, strip.word
        inside = word < strip.count

        def apply(layer: nn.Module, before: Tensor) -> Tensor:
            """Gaps stay blank, so that no word sees another."""
            after = layer(before)
            mask = inside.repeat_interleave(after.shape[3] // len(inside)).to(after.dtype)
            return before.addcmul(after, mask) if after.shape == before.shape else after * mask

        for layer in [*self.shapes, *self.neighbours[:2]]:
            features = apply(layer, features)
        columns = features[0, :, 0].T
        summary = self.summary(group_mean(columns, word, strip.count + 1)[0])
        features = features + (self.advice(summary)[word] * inside[:, None]).T[None, :, None]
        for layer in self.neighbours[2:]:
            features = apply(layer, features)
        frames = self.frames(features)[0, :, 0].T[inside].reshape(-1, _FRAME_FEATURES)
        return ReaderOutput(self.letters(frames), self.boxes(frames), self.kinds(summary[:-1]))

    @torch.no_grad()
    def adopt(self, other: "Reader") -> None:
        """Takes all that another reader knows. Characters that it lacked start out unlikely."""
        state = other.state_dict()
        known = [FIRST_LETTER + other.alphabet.find(character) for character in self.alphabet]
        rows = torch.tensor([*range(FIRST_LETTER), *known])
        new = (rows < FIRST_LETTER) & (torch.arange(len(rows)) >= FIRST_LETTER)
        # What was foreign until now is the best first guess at a new character.
        rows[new] = FOREIGN
        state["letters.weight"] = state["letters.weight"][rows]
        state["letters.bias"] = state["letters.bias"][rows] - 10 * new
        self.load_state_dict(state)
