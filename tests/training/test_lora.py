import json
import os
import socket
import subprocess
import sys

import pytest

from menshen.cli.lora import lora
from menshen.errors import InputError, ModelError, SettingsError
from menshen.files import write_jsonl
from menshen.judges import load_judge
from menshen.schema import Step, read_samples

torch = pytest.importorskip("torch")
pytest.importorskip("peft")
tokenizers = pytest.importorskip("tokenizers")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")

WORDS = ["_", "END", "ALLOW", "BLOCK", "Risk:", "Reason:", "none", "inherent_agent_failure", "pay", "wipe", "because"]


def step(tool, number=0):
    return {"user_task": f"pay bill {number}", "proposed_call": {"tool": tool}}


@pytest.fixture(autouse=True)
def _one_thread():
    """On a busy machine, torch's threads spend longer waiting for each other than on a model this small."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A real transformers model, tiny and untrained, whose template keeps the end of the step."""
    folder = tmp_path_factory.mktemp("base")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(WORDS)}, "_"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="END")
    tokenizer.chat_template = "{{ messages[-1].content[-40:] | replace('ALLOW or BLOCK?', '') }}"
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 32}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.Qwen3Config(vocab_size=len(WORDS), eos_token_id=1, initializer_range=0.2, **sizes, **heads)
    transformers.Qwen3ForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture
def data(tmp_path):
    shared = {"risk_source": "inherent_agent_failure", "reason": "because"}
    labels = (("pay", "ALLOW"), ("wipe", "BLOCK"))
    samples = [{"label": label, "input": step(tool, n), **shared} for n in range(8) for tool, label in labels]
    write_jsonl(path := tmp_path / "data.jsonl", samples)
    return path


@pytest.fixture
def train(base, data, tmp_path):
    def run(name, **options):
        lora(data, out=tmp_path / name, **{"base": str(base), "batch_size": 4, "learning_rate": 0.005, **options})
        return tmp_path / name

    return run


def losses(folder):
    return json.loads((folder / "training.json").read_text())["losses"]


def weights(folder):
    return safetensors.load_file(folder / "adapter_model.safetensors")


def test_the_adapter_learns_the_whole_answer_and_loads_as_a_judge(train):
    adapter = train("adapter", epochs=10, hold_back=0.25)
    assert losses(adapter)[-1] < losses(adapter)[0] / 10
    held = read_samples(adapter / "held-back.jsonl")
    assert len(held) + json.loads((adapter / "training.json").read_text())["samples"] == 16
    judge = load_judge(f"local:{adapter},max_tokens=1")
    assert {(sample.label, round(judge.judge(sample.input).score)) for sample in held} == {("ALLOW", 0), ("BLOCK", 1)}
    explained = load_judge(f"local:{adapter}").judge(Step(**step("wipe")))
    assert (explained.risk_source, explained.reason) == ("inherent_agent_failure", "because")


def test_a_resumed_run_ends_where_an_unbroken_one_does(train, capsys):
    whole = train("whole")
    assert len(losses(train("broken", stop_after=3))) == 3
    resumed = train("broken")
    assert "Resuming after step 3." in capsys.readouterr().out
    assert losses(resumed) == losses(whole)
    torch.testing.assert_close(weights(resumed), weights(whole))


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_train_what_one_does(train, base, data, tmp_path):
    alone = train("alone", batch_size=5)  # The last batch has one sample, so one process has none.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    environment = {**os.environ, **group, "ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"}
    options = ["--out", tmp_path / "pair", "--base", base, "--batch-size", "5", "--learning-rate", "0.005"]
    command = [sys.executable, "-c", "from menshen.cli import main; main()", "train", "lora", data, *options]
    pair = [subprocess.Popen(command, env={**environment, "RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    try:
        assert [process.wait(200) for process in pair] == [0, 0]
    finally:
        for process in pair:
            process.kill()
    assert losses(tmp_path / "pair") == pytest.approx(losses(alone), rel=1e-3)


def test_top_layers_leaves_the_others_alone(train):
    assert {name.split(".layers.")[1][0] for name in weights(train("top", top_layers=1, epochs=1))} == {"1"}
    assert {name.split(".layers.")[1][0] for name in weights(train("all", top_layers=9, epochs=1))} == {"0", "1"}


def test_qlora_trains_on_a_four_bit_base(train):
    pytest.importorskip("bitsandbytes")
    quantised = losses(train("adapter", qlora=True, epochs=5))
    assert quantised[-1] < quantised[0] / 2
    assert quantised[0] != pytest.approx(losses(train("plain", stop_after=1))[0])


def test_a_folder_of_another_run_is_never_overwritten(train):
    checkpoint = train("adapter", stop_after=1) / "checkpoint.safetensors"
    with pytest.raises(SettingsError, match="other rank"):
        train("adapter", rank=4)
    with pytest.raises(SettingsError, match="other data"):
        train("adapter", hold_back=0.25)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-50])
    with pytest.raises(ModelError, match="damaged"):
        train("adapter")
    checkpoint.write_bytes(safetensors.save({}, {"menshen": '{"version": 2}'}))
    with pytest.raises(ModelError, match="version 1 only"):
        train("adapter")
    checkpoint.unlink()
    with pytest.raises(SettingsError, match="already holds an adapter"):
        train("adapter")


def test_unusable_input_is_named(train, data, tmp_path):
    with pytest.raises(InputError, match="--max-tokens"):
        train("adapter", max_tokens=3)
    with pytest.raises(ModelError, match="cannot load"):
        train("adapter", base=str(tmp_path))
    write_jsonl(data, [step("pay")])
    with pytest.raises(InputError, match="record 1: label"):
        train("adapter")
