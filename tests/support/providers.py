"""Mock providers for `chat_server`, which refuse what the real ones are documented or reported to refuse."""

import itertools
import json

from chat_server import completion, failure

_FIELDS = {"model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format"}
_FIELDS |= {"temperature", "max_tokens", "max_completion_tokens", "reasoning_effort"}
_SCRIPT = [("ask", {"attribute": "color"}), ("tell", {}), ("recommend", {"item": "rose"})]


class RefusalError(Exception):
    pass


def refuse_if(condition, message, status=400):
    if condition:
        raise RefusalError(status, message)


class Provider:
    """Asks, tells and recommends in the form that is requested, and checks what every provider checks."""

    fields = _FIELDS

    def __init__(self):
        self.numbers, self.sent, self.refusals = itertools.count(), {}, []

    def __call__(self, request):
        try:
            self.check(request)
            self.check_protocol(request)
        except RefusalError as refusal:
            self.refusals.append(refusal.args[1])
            return failure(*refusal.args)
        name, arguments = _SCRIPT[min(len(self.turns(request)), 2)]
        command = " ".join([name, *arguments.values()])
        if "tools" in request:
            status, body = completion(calls=[(name, json.dumps(arguments, separators=(",", ":")))])
            message, call_id = body["choices"][0]["message"], f"id{next(self.numbers):07d}"
            message["tool_calls"][0]["id"] = call_id
            self.sign(message, call_id)
            self.sent[call_id] = message
            return status, body
        return completion(json.dumps({"command": command}) if "response_format" in request else command)

    def turns(self, request):
        return [message for message in request["messages"] if message["role"] == "assistant"]

    def check(self, request):
        pass

    def sign(self, message, call_id):
        pass

    def check_protocol(self, request):
        for field in request.keys() - self.fields:
            refuse_if(True, f"Unrecognized request argument supplied: {field}")
        unanswered = []
        for message in request["messages"]:
            if message["role"] == "tool":
                refuse_if(message["tool_call_id"] not in unanswered, "a tool message answers no call")
                unanswered.remove(message["tool_call_id"])
                continue
            refuse_if(unanswered, "'tool_calls' must be followed by a tool message for each id")
            refuse_if(message.get("tool_calls") == [], "Invalid 'tool_calls': empty array")
            refuse_if(not (message.get("content") or message.get("tool_calls")), "content is missing")
            refuse_if("<|channel|>" in (message.get("content") or ""), "content has <|channel|> tags")
            for call in message.get("tool_calls", ()):
                refuse_if(not call["id"], "a call has no id")
                refuse_if(not call["function"]["arguments"].endswith("}"), "arguments are not JSON")
                unanswered.append(call["id"])


class Gemini(Provider):
    def sign(self, message, call_id):
        message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": f"signed {call_id}"}}

    def check(self, request):
        for call in (turn["tool_calls"][0] for turn in self.turns(request) if "tool_calls" in turn):
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            refuse_if(signature != f"signed {call['id']}", "Function call is missing a thought_signature")


class DeepSeek(Provider):
    """In thinking mode, which is its default."""

    fields = _FIELDS | {"thinking"}

    def sign(self, message, call_id):
        message |= {"content": "", "reasoning_content": f"recommend plum? {call_id}"}

    def check(self, request):
        refuse_if("response_format" in request, "This response_format type is unavailable now")
        if request.get("thinking") != {"type": "disabled"}:
            refuse_if("tool_choice" in request, "Thinking mode does not support this tool_choice")
            for turn in self.turns(request) if "tools" in request else ():
                refuse_if(not turn.get("reasoning_content"), "The `reasoning_content` must be passed back")


class OpenAIReasoning(Provider):
    def sign(self, message, call_id):
        message |= {"refusal": None, "annotations": []}

    def check(self, request):
        refuse_if("parallel_tool_calls" in request, "Unsupported parameter: 'parallel_tool_calls'")
        refuse_if(
            "max_tokens" in request,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
        )
        forms = [tool["function"] for tool in request.get("tools", ())]
        forms += [request["response_format"]["json_schema"]] if "response_format" in request else []
        for schema in (form.get("schema") or form["parameters"] for form in forms if form.get("strict")):
            values = [value for part in schema["properties"].values() for value in part["enum"]]
            refuse_if(schema.get("additionalProperties") is not False, "Invalid schema: additionalProperties")
            refuse_if(schema["required"] != list(schema["properties"]), "Invalid schema: required")
            refuse_if(len(values) > 1000, "Invalid schema: at most 1000 enum values")
            refuse_if(any('"' in value for value in values), 'Invalid schema: " is not allowed in literals')


class Mistral(Provider):
    def check(self, request):
        refuse_if("max_completion_tokens" in request, "max_completion_tokens: extra_forbidden", 422)
        for call in (call for turn in self.turns(request) for call in turn.get("tool_calls", ())):
            refuse_if(len(call["id"]) != 9 or not call["id"].isalnum(), "an id has 9 letters or digits")
