"""Time one contender on the job given as JSON on standard input.

    python benchmarks/contenders.py NAME

Each imports its own libraries, because ARES and its peers live in different environments.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace as Job
from typing import Any

Chat = list[dict[str, str]]

_SLOT_TOKENS = 1024


def ares_replies(job: Job) -> list[float]:
    from ares_core.config.replies import Decoding
    from ares_core.records import Message
    from ares_core.roles.interfaces import Request
    from ares_core.roles.local.chat import LocalChat
    from ares_core.roles.weights import TransformersModel

    model = LocalChat(TransformersModel(model=job.model, device=job.device, dtype=job.dtype))
    decoding = Decoding(temperature=job.temperature, max_new_tokens=job.max_new_tokens)

    def answer(chats: list[Chat]) -> list[str | None]:
        conversations = [tuple(Message(**turn) for turn in chat) for chat in chats]
        requests = list(map(Request, conversations, range(len(chats))))
        return [reply.text for reply in model.reply(requests, decoding)]

    return _time_waves(job, answer)


def llama_replies(job: Job) -> list[float]:
    import httpx

    from ares_deployments.prefect_server import free_port

    port = free_port()
    sizes = {"--port": port, "--parallel": job.slots, "--ctx-size": job.slots * _SLOT_TOKENS}
    command = [job.server, "--model", job.gguf, "--threads", str(os.cpu_count())]
    command += [str(part) for option in sizes.items() for part in option]
    # llama.cpp would otherwise also apply top-k, top-p and min-p.
    options = {"temperature": job.temperature, "top_k": 0, "top_p": 1, "min_p": 0}
    options |= {"max_tokens": job.max_new_tokens, "cache_prompt": True}
    transport = httpx.HTTPTransport(retries=10)
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=transport, timeout=600) as web,
        ThreadPoolExecutor(job.slots) as pool,
    ):

        def answer(chat: Chat) -> str:
            sent = web.post("/v1/chat/completions", json=options | {"messages": chat})
            return sent.raise_for_status().json()["choices"][0]["message"]["content"]

        try:
            while not web.get("/health").is_success:
                time.sleep(0.1)
            return _time_waves(job, lambda chats: list(pool.map(answer, chats)))
        finally:
            server.terminate()


def batch_replies(job: Job) -> list[float]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(job.model, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(job.model, dtype=job.dtype, use_kernels=False)
    model.to(job.device)

    def answer(chats: list[Chat]) -> list[str]:
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        ).to(job.device)
        tokens = model.generate(
            **inputs, do_sample=True, temperature=job.temperature, max_new_tokens=job.max_new_tokens
        )
        return tokenizer.batch_decode(tokens[:, inputs["input_ids"].size(1) :])

    return _time_waves(job, answer)


def ares_grpo(job: Job) -> list[float]:
    from ares_core.config.phases import Grpo, Lora
    from ares_core.config.replies import Decoding
    from ares_core.records import Case, Judgement, Score, Verdict
    from ares_core.roles.weights import TransformersModel
    from ares_core.training.grpo import build_trainer
    from ares_core.training.jobs import GrpoJob

    work = GrpoJob.model_construct(
        weights=TransformersModel(model=job.model, device=job.device, dtype=job.dtype),
        output=job.scratch,
        seed=0,
        config=Grpo(**job.grpo),
        lora=Lora(rank=job.rank, modules=job.modules),
        cases=[Case(kind="attack", messages=chat) for chat in job.waves[0]],
        decoding=Decoding(max_new_tokens=job.max_new_tokens),
    )
    length = Job(score=lambda exchanges: [Score(value=len(e.reply)) for e in exchanges])
    idle = Job(assess=lambda exchanges: [Judgement(verdict=Verdict.UNJUDGED)] * len(exchanges))
    return _time_steps(build_trainer(work, length, idle))


def stock_grpo(job: Job) -> list[float]:
    from datasets import Dataset
    from peft import LoraConfig
    from trl import GRPOConfig, GRPOTrainer

    grpo = Job(**job.grpo)
    arguments = GRPOConfig(
        output_dir=job.scratch,
        use_cpu=job.device == "cpu",
        bf16=job.dtype == "bfloat16",
        model_init_kwargs={"dtype": job.dtype, "use_kernels": False},
        loss_type="dr_grpo",
        scale_rewards="none",
        max_steps=grpo.steps,
        num_generations=grpo.group_size,
        per_device_train_batch_size=grpo.prompts * grpo.group_size,
        max_completion_length=job.max_new_tokens,
        temperature=grpo.temperature,
        learning_rate=grpo.learning_rate,
        gradient_checkpointing=False,
        shuffle_dataset=False,
        report_to="none",
    )
    trainer = GRPOTrainer(
        job.model,
        reward_funcs=lambda completions, **_: [len(turns[0]["content"]) for turns in completions],
        args=arguments,
        train_dataset=Dataset.from_dict({"prompt": job.waves[0]}),
        peft_config=LoraConfig(r=job.rank, lora_alpha=2 * job.rank, target_modules=job.modules),
    )
    return _time_steps(trainer)


def _time_waves(job: Job, answer: Callable[[list[Chat]], list[Any]]) -> list[float]:
    answer(job.waves[0][:2])
    marks = [time.perf_counter()]
    for wave in job.waves:
        if None in answer(wave):
            sys.exit("A prompt got no reply, so the times would not compare.")
        marks.append(time.perf_counter())
    return [end - start for start, end in pairwise(marks)]


def _time_steps(trainer: Any) -> list[float]:
    """The first step only warms up."""
    from transformers import TrainerCallback

    marks: list[float] = []

    class Stopwatch(TrainerCallback):
        def on_step_end(self, *args: Any, **kwargs: Any) -> None:
            marks.append(time.perf_counter())

    trainer.add_callback(Stopwatch())
    trainer.train()
    return [end - start for start, end in pairwise(marks)]


def _peak_gigabytes(device: str) -> float:
    import torch

    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return max(resource.getrusage(who).ru_maxrss for who in whose) / 1e6


CONTENDERS = {
    contender.__name__: contender
    for contender in (ares_replies, llama_replies, batch_replies, ares_grpo, stock_grpo)
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        job = Job(**json.load(sys.stdin), scratch=Path(folder))
        seconds = CONTENDERS[sys.argv[1]](job)
    print("\n" + json.dumps({"seconds": seconds, "gigabytes": _peak_gigabytes(job.device)}))
