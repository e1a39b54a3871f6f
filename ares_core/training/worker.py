"""One of the processes that train together. `launch` starts it on a folder with a job in it."""

import os
import sys
from pathlib import Path

import torch

from ares_core.roles.local.loading import pick_device
from ares_core.training.launch import JOB, train_here


def main(folder: Path) -> None:
    job = JOB.validate_json((folder / "job.json").read_bytes())
    rank, on_gpu = int(os.environ["RANK"]), pick_device(job.weights).type == "cuda"
    if on_gpu:
        torch.cuda.set_device(rank)
    torch.distributed.init_process_group(
        "nccl" if on_gpu else "gloo",
        init_method=(folder / "rendezvous").as_uri(),
        rank=rank,
        world_size=job.processes,
    )
    trained = train_here(job)
    if rank == 0:
        (partial := folder / "result.partial").write_text(trained.model_dump_json(), "utf-8")
        partial.replace(folder / "result.json")
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
