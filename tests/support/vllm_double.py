"""vLLM's interface over transformers on the CPU, for the code that drives it."""

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from types import SimpleNamespace as Fields

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer


class LLM:
    scripts = {}  # noqa: RUF012
    """By model, a function from prompt to reply. Random weights can write no JSON or verdict."""
    awake = set()  # noqa: RUF012
    adapters = set()  # noqa: RUF012

    def __init__(self, model, runner, tokenizer, enable_lora=False, **options):
        assert os.environ["VLLM_WORKER_MULTIPROC_METHOD"] == "spawn"
        self._name, self._lora = model, enable_lora
        self._auto = (
            AutoModelForSequenceClassification if runner == "pooling" else AutoModelForCausalLM
        )
        self._tokenizer = AutoTokenizer.from_pretrained(tokenizer)
        self.llm_engine = Fields(engine_core=Fields(shutdown=self.sleep))
        self.wake_up()

    def wake_up(self):
        assert not LLM.awake, "two engines hold the GPU"
        LLM.awake.add(self)

    def sleep(self, level=1):
        LLM.awake.discard(self)

    def generate(self, prompts, settings, lora_request, use_tqdm):
        model, outputs = self._model(lora_request), []
        for prompt, params in zip(prompts, settings, strict=True):
            tokens = prompt["prompt_token_ids"]
            if script := self.scripts.get(self._name):
                text = script(self._tokenizer.decode(tokens), params.seed)
                new = self._tokenizer.encode(text, add_special_tokens=False)
            else:
                torch.manual_seed(params.seed)
                options = {"max_new_tokens": params.max_tokens, "do_sample": True}
                new = model.generate(torch.tensor([tokens]), **options)[0, len(tokens) :].tolist()
            outputs.append(Fields(outputs=[Fields(token_ids=new, finish_reason="stop")]))
        return outputs

    def classify(self, prompts, pooling_params, lora_request, use_tqdm):
        assert prompts
        assert pooling_params.use_activation is False
        model = self._model(lora_request)
        logits = (model(torch.tensor([p["prompt_token_ids"]])).logits[0] for p in prompts)
        return [Fields(outputs=Fields(probs=row.tolist())) for row in logits]

    def _model(self, adapter):
        assert self in LLM.awake
        model = self._auto.from_pretrained(self._name)
        if adapter:
            assert self._lora
            LLM.adapters.add(self._name)
            model = PeftModel.from_pretrained(model, adapter.path)
        return model.eval()


def install(monkeypatch):
    contents = {
        "vllm": {"LLM": LLM, "PoolingParams": Fields, "SamplingParams": Fields},
        "vllm.lora.request": {"LoRARequest": lambda name, number, path: Fields(path=path)},
        "vllm.sampling_params": {"StructuredOutputsParams": Fields},
    }
    for name, members in contents.items():
        module = ModuleType(name)
        vars(module).update(members, __spec__=ModuleSpec(name, None))
        monkeypatch.setitem(sys.modules, name, module)
