"""A run of `evaluate.py`."""

from scenetext_torch.cli.programs import HydraJob
from scenetext_torch.cli.run_config import EvaluateConfig, parse_config
from scenetext_torch.errors import InputError
from scenetext_torch.evaluation.folder import earlier_files, write_files
from scenetext_torch.evaluation.report import report_files
from scenetext_torch.evaluation.runner import evaluate
from scenetext_torch.inference.checkpoint import load
from scenetext_torch.results.tables import metrics_table
from scenetext_torch.training.trainer import Trainers


def run(job: HydraJob) -> float:
    """F under the data's first protocol. Under DDP only the first process writes or prints."""
    config = parse_config(EvaluateConfig, job.config, job.variables)
    images, folder = config.images(), config.folder
    trainers = Trainers(config.trainer, callbacks=config.callbacks, folder=folder)
    trainer = trainers.for_scoring(config.processes_per_device)
    if any(folder.glob("*.ckpt")):
        raise InputError(f"{folder} holds a training run's metrics.json; choose another run_dir")
    earlier_files(folder)
    model = load(config.checkpoint, potentials=config.added_potentials())
    evaluated = evaluate(model, images, config.split, trainer, pictures=True, read=config.read)
    if trainer.is_global_zero:
        title = f"{config.checkpoint} on {images.name}, {config.split}"
        write_files(folder, report_files(evaluated, title, quads=images.protocols[0] == "iou"))
        count = len(evaluated.results)
        print(f"\n{metrics_table(evaluated.metrics)}")
        print(f"\nScored {count} images, {count / evaluated.seconds:.1f} images per second.")
        print(f"Wrote metrics.json, images.csv and report.html to {folder}")
        if evaluated.errors:
            raise InputError(
                "\n".join(["these images are left out of the figures:", *evaluated.errors])
            )
    return next(iter(evaluated.metrics.values()))["f"]
