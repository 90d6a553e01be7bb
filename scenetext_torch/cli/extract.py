"""`scenetext extract`."""

from argparse import Namespace

from torch import Tensor

from scenetext_torch.cli.jobs import Job, check_outputs, plan
from scenetext_torch.cli.running import open_model, progress, report, store
from scenetext_torch.errors import InputError
from scenetext_torch.images import read_image
from scenetext_torch.ops.batching import batches
from scenetext_torch.results.drawing import mask_bytes
from scenetext_torch.results.journal import Journal, source_stamp

_MASK = "{}.png"


def run(options: Namespace) -> bool:
    """Whether every image was read."""
    journal = Journal(options.out)
    jobs = plan(options.paths)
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
            files = {job.output(options.out, _MASK): mask_bytes(mask)}
            if error := store(journal, files, job.image, source_stamp(job.image)):
                report(error)
            done += error is None
    return done == len(jobs)
