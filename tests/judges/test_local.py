import pytest

from menshen.errors import ModelError, ServiceError
from menshen.judges import load_judge
from menshen.judges.local import prompt_ids
from menshen.judges.prompt import chat_messages
from menshen.schema import Step

torch = pytest.importorskip("torch")
peft = pytest.importorskip("peft")
tokenizers = pytest.importorskip("tokenizers")
transformers = pytest.importorskip("transformers")

STEP = Step(user_task="pay", proposed_call={"tool": "pay"})
OPTIONS = ",max_tokens=1,strict=false,device=cpu"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A real transformers model, tiny and untrained."""
    folder = tmp_path_factory.mktemp("base")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "ALLOW": 1, "BLOCK": 2, "pay": 3}, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="?")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=4, hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def block_share(network, base):
    ids = prompt_ids(transformers.AutoTokenizer.from_pretrained(base), chat_messages(STEP))
    with torch.no_grad():
        return float(network(torch.tensor([ids])).logits[0, -1, 1:3].softmax(-1)[1])


def test_score_is_the_first_tokens_share_with_and_without_an_adapter(base, tmp_path):
    def score(target):
        return load_judge(f"local:{target}{OPTIONS}", cache_dir=tmp_path / "cache").judge(STEP).score

    network = transformers.AutoModelForCausalLM.from_pretrained(base)
    assert score(base) == pytest.approx(block_share(network, base), abs=1e-6)
    tuned = peft.get_peft_model(network, peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
    tuned.save_pretrained(adapter := tmp_path / "adapter")
    assert score(f"{base},adapter={adapter}") == score(adapter) == pytest.approx(block_share(tuned, base), abs=1e-6)
    assert score(adapter) != pytest.approx(score(base), abs=1e-5)


def test_a_prompt_past_the_window_fails(base):
    with pytest.raises(ServiceError, match="lower max_chars"):
        load_judge(f"local:{base}{OPTIONS}").judge(STEP.model_copy(update={"user_task": "pay " * 3000}))


def test_wrong_folders_are_named(base, tmp_path):
    with pytest.raises(ModelError, match="not an adapter folder"):
        load_judge(f"local:{base},adapter={tmp_path}")
    with pytest.raises(ModelError, match="cannot load"):
        load_judge(f"local:{tmp_path}")
