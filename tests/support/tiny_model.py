"""Small random language models, which need no download."""

TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def tiny_tokenizer(template=TEMPLATE):
    from tokenizers import ByteLevelBPETokenizer
    from transformers import PreTrainedTokenizerFast

    from garden_gym import GardenShopTextEnv

    trained = ByteLevelBPETokenizer()
    text = [GardenShopTextEnv(rules="v1").briefing] * 2
    trained.train_from_iterator(text, 600, special_tokens=["<|end|>", "<|start|>"], show_progress=False)
    return PreTrainedTokenizerFast(
        tokenizer_object=trained._tokenizer, eos_token="<|end|>", chat_template=template
    )


def tiny_network(kind="llama", seed=0, **config):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(seed)
    sizes = {
        "vocab_size": 600,
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "head_dim": 8,
    }
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 4096}
    config = AutoConfig.for_model(kind, **sizes | {"initializer_range": 0.5} | config)
    return AutoModelForCausalLM.from_config(config).eval()


def tiny_model(folder):
    """Saves one, and gives its folder's name."""
    tiny_network().save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)
