"""nnU-Net on the processor, on the fold that outlining.py tests, for a given processor time.

python benchmarks/outlining_nnunet.py DATA SET SECONDS FOLDER

It needs `pip install nnunetv2`. nnU-Net keeps its own plan, augmentation, loss and mirrored inference. Its learning
rate follows its own curve, but by the clock, so that it reaches zero when the time is up. Only training is timed.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK
from outlining import dice_of_each, drawn, first_fold, sets
from PIL import Image

NUMBER = 1


def write(values, header, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if header.kind == "image":
        Image.fromarray(values.squeeze()).save(path)
    else:
        image = SimpleITK.GetImageFromArray(np.ascontiguousarray(values))
        image.SetSpacing(header.spacing[::-1])
        SimpleITK.WriteImage(image, path)


def write_dataset(images, split, folder):
    """The tested images lie apart, so that the plan does not see them. It returns their paths."""
    first, structures = images.sources[0].header, images.layout.mask_schema.structures
    ending, tested = ".png" if first.kind == "image" else ".nii.gz", {}
    for row, source in enumerate(images.sources):
        path = folder / ("imagesTs" if row in split.test else "imagesTr") / f"case_{row}_0000{ending}"
        write(source.load().values, source.header, path)
        if row in split.test:
            tested[row] = str(path)
        else:
            write(drawn(images, row), source.header, folder / "labelsTr" / f"case_{row}{ending}")
    described = {
        "channel_names": dict.fromkeys(range(first.channels), "zscore"),
        "labels": {"background": 0} | {it.name: code for code, it in enumerate(structures, 1)},
        "numTraining": len(split.train),
        "file_ending": ending,
    }
    (folder / "dataset.json").write_text(json.dumps(described))
    return tested


def train(configuration, seconds):
    # nnU-Net reads its folders from the environment as it is imported.
    import torch
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.run.run_training import get_trainer_from_args

    os.environ["nnUNet_n_proc_DA"] = "1"  # noqa: SIM112
    planning.extract_fingerprints([NUMBER], num_processes=1)
    planning.plan_experiments([NUMBER])
    planning.preprocess([NUMBER], configurations=[configuration], num_processes=[1])
    os.environ["nnUNet_n_proc_DA"] = "0"  # noqa: SIM112  augmentation is then in this process, and is timed
    trainer = get_trainer_from_args(str(NUMBER), configuration, "all", device=torch.device("cpu"))
    trainer.on_train_start()
    trainer.network.train()
    start, steps = time.process_time(), 0
    while (spent := (time.process_time() - start) / seconds) < 1:
        trainer.lr_scheduler.step(spent * trainer.num_epochs)
        loss, steps = trainer.train_step(next(trainer.dataloader_train))["loss"], steps + 1
        print(f"step {steps}, {spent:.0%} of the time, loss {loss:.3f}", file=sys.stderr, flush=True)
    return trainer, steps


def outlines(trainer, paths):
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    trainer.set_deep_supervision_enabled(False)
    predictor = nnUNetPredictor(perform_everything_on_device=False, device=trainer.device, allow_tqdm=False)
    plans = trainer.plans_manager, trainer.configuration_manager, [trainer.network.state_dict()], trainer.dataset_json
    predictor.manual_initialization(trainer.network, *plans, "nnUNetTrainer", trainer.inference_allowed_mirroring_axes)
    reader = trainer.plans_manager.image_reader_writer_class()
    return {row: predictor.predict_single_npy_array(*reader.read_images([it])).squeeze() for row, it in paths.items()}


if __name__ == "__main__":
    root, name, seconds, folder = Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), Path(sys.argv[4]).resolve()
    os.environ |= {f"nnUNet_{it}": str(folder / it) for it in ("raw", "preprocessed", "results")}
    images, _, split = first_fold(*sets(root)[name])
    paths = write_dataset(images, split, folder / "raw" / f"Dataset{NUMBER:03}_{name}")
    trainer, steps = train("2d" if images.sources[0].header.kind == "image" else "3d_fullres", seconds)
    scores = [dice_of_each(images, row, it) for row, it in outlines(trainer, paths).items()]
    plan = f"{steps} steps of {trainer.batch_size} patches of {trainer.configuration_manager.patch_size}"
    print(name, plan, f"Dice {np.nanmean(scores):.4f}", np.nanmean(scores, axis=0).round(3), sep=" | ")
