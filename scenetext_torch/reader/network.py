"""The network that reads lines: CTC logits and a box for each frame."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from scenetext_torch.ops.groups import group_mean
from scenetext_torch.ops.layers import ConvBnRelu, native_bfloat16
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.reader.alphabet import FIRST_LETTER, FOREIGN
from scenetext_torch.reader.crops import COLUMN, HEIGHT, CropBatch

UPRIGHT, TURNED, CLUTTER = range(3)
"""What a whole crop can be."""
FRAME = 2
"""Pixels from one frame to the next."""
BOX_UNIT = 8.0


@dataclass(frozen=True)
class ReaderSettings:
    stem: int = 32
    stages: tuple[tuple[int, int], ...] = ((64, 1), (96, 3), (192, 1))
    """The channels and the residual layers at 8 rows, at 4, and so on."""
    width: int = 256
    dilations: tuple[int, ...] = (1, 2, 2, 1)
    """Of the layers along the line. Each is 1 or 2."""
    summary: int = 64
    frame_features: int = 128
    stretch: float = 1.25
    """Crops are widened by this much, which parts narrow letters."""
    writes_unknown: bool = True
    """False writes the nearest letter for a character outside the alphabet, and not U+FFFD."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.stages) <= 4 or not set(self.dilations) <= {1, 2} or self.stretch <= 0:
            raise ValueError(
                "a reader needs 1 to 4 stages, dilations of 1 or 2, and a stretch over 0"
            )


class ReaderOutput(NamedTuple):
    """The reader's answer for N words. Frames are N×T, or one word after another from a strip."""

    letters: Tensor
    """…×classes logits."""
    boxes: Tensor
    """…×4: the box of the character at each frame, from the frame's middle, in `BOX_UNIT`s."""
    kinds: Tensor
    """N×3 logits."""


class Reader(nn.Module):
    """Convolutions alone, so a line may have any length. Each frame also sees a summary of it."""

    def __init__(self, alphabet: str, settings: ReaderSettings) -> None:
        super().__init__()
        self.alphabet, self.settings, width = alphabet, settings, settings.width
        self.shapes = _Layers([ConvBnRelu(3, settings.stem, stride=2, kernel=4)])
        channels, rows = settings.stem, HEIGHT // 2
        for index, (wider, depth) in enumerate(settings.stages):
            self.shapes.append(ConvBnRelu(channels, wider, stride=(2, 1) if index else 2))
            self.shapes.extend(ConvBnRelu(wider, wider) for _ in range(depth))
            channels, rows = wider, rows // 2
        self.shapes.append(ConvBnRelu(channels, width, kernel=(rows, 1), padding=0))
        self.neighbours = _Layers(
            ConvBnRelu(width, width, kernel=(1, 3), padding=(0, reach), dilation=reach)
            for reach in settings.dilations
        )
        self.summary = nn.Sequential(nn.Linear(width, settings.summary), nn.ReLU())
        self.advice = nn.Linear(settings.summary, width)
        features = settings.frame_features
        self.frames = ConvBnRelu(width, COLUMN // FRAME * features, kernel=1, padding=0)
        self.letters = nn.Linear(features, FIRST_LETTER + len(alphabet))
        self.boxes = nn.Linear(features, 4)
        self.kinds = nn.Linear(settings.summary, 3)
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor, word: Tensor | None = None, count: int = 0) -> ReaderOutput:
        """From N×3×32×W normalised crops, or from the fields of a `CropBatch`."""
        inside, half = None if word is None else word < count, len(self.neighbours) // 2
        features = self.neighbours(self.shapes(pixels, inside), inside, 0, half)
        if word is None or inside is None:
            summary = self.summary(features.float().mean((2, 3)))
            advice = self.advice(summary)[..., None, None]
        else:
            summary = self.summary(group_mean(features[0, :, 0].T.float(), word, count + 1)[0])
            advice = (self.advice(summary)[word] * inside[:, None]).T[None, :, None]
            summary = summary[:-1]
        columns = self.frames(self.neighbours(features + advice, inside, half))[:, :, 0].mT
        columns = columns if inside is None else columns[0, inside]
        frames = columns.unflatten(-1, (COLUMN // FRAME, -1)).flatten(-3, -2)
        return ReaderOutput(self.letters(frames), self.boxes(frames), self.kinds(summary))

    def read_strip(self, batch: CropBatch) -> ReaderOutput:
        pixels, word = to_device((batch.pixels, batch.word), self.letters.weight.device)
        return self(pixels.float(), word, batch.count)

    def compile_layers(self) -> None:
        """For training on batches of one width, where it saves a third of the time."""
        # In float32 a processor computes the weights' gradients twice as fast with channels first.
        channels_last = native_bfloat16(HOST) or torch.cuda.is_available()
        for layers in (self.shapes, self.neighbours):
            if not channels_last:
                layers.to(memory_format=torch.contiguous_format)
                layers.register_forward_pre_hook(lambda _, own: (own[0].contiguous(), *own[1:]))
            layers.compile(dynamic=False, options={"layout_optimization": channels_last})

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


class _Layers(nn.ModuleList):
    """In turn, and residual where the shape stays. Gaps stay blank, so no crop sees another."""

    def forward(
        self, features: Tensor, inside: Tensor | None, start: int = 0, stop: int | None = None
    ) -> Tensor:
        for layer in list(self)[start:stop]:
            after = layer(features)
            residual = after.shape[1:3] == features.shape[1:3]
            if inside is None:
                features = features + after if residual else after
            else:
                mask = inside.repeat_interleave(after.shape[3] // len(inside)).to(after.dtype)
                features = features.addcmul(after, mask) if residual else after * mask
        return features
