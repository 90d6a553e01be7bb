"""`scenetext extract`."""

from argparse import Namespace

from torch import Tensor

from scenetext_torch.cli.jobs import Job, check_outputs, plan
from scenetext_torch.cli.journal import Journal, source_stamp
from scenetext_torch.cli.running import open_model, progress, report, write_mask
from scenetext_torch.errors import InputError
from scenetext_torch.images import read_image
from scenetext_torch.ops.batching import batches

_MASK = "{}.png"


def run(options: Namespace) -> bool:
    """Whether every image was read."""
    journal = Journal(options.out)
    jobs = plan(options.paths, journal)
    check_outputs(jobs, options.out, [_MASK], journal)
    model = open_model(options, "extract")

    def opened(job: Job) -> tuple[Job, Tensor] | None:
        try:
            return job, read_image(job.image)
        except InputError as error:
            report(str(error))
            return None

    def share(item: tuple[Job, Tensor]) -> float:
        return max(1, item[1].numel() / 3e6)

    done = 0
    for batch in batches(filter(None, map(opened, progress(jobs))), share, options.batch_size):
        for (job, _), mask in zip(batch, model.extract([crop for _, crop in batch]), strict=True):
            file = job.output(options.out, _MASK)
            journal.note([file], job.image, None)
            write_mask(mask, file)
            journal.note([file], job.image, source_stamp(job.image))
            done += 1
    return done == len(jobs)
