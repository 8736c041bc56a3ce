"""Gemini generateContent. Calls have no id unless the script gives one."""

import re

from tests.rig.formats.base import (
    SYSTEM,
    Entry,
    Format,
    Image,
    Usage,
    canonical,
    canonical_arguments,
    halves,
    images_of,
    require,
    schema,
)
from tests.rig.script import Call, Think

_STATUSES = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}


class Gemini(Format):
    name = "gemini"
    endpoint = "https://generativelanguage.googleapis.com/v1beta/models/gemini-3.1-pro"
    paths = re.compile(r":(generateContent|streamGenerateContent|countTokens)$")
    history = "contents"
    results_in_one_message = True

    def streams(self, path, body):
        return path.endswith(":streamGenerateContent")

    def preamble(self, body):
        for tool in body.get("tools", []):
            for function in tool.get("functionDeclarations", []):
                yield Entry("tool", canonical(function), name=function["name"])
        for part in body.get("systemInstruction", {}).get("parts", []):
            yield Entry("system", part["text"])

    def entries(self, content):
        require(content["parts"], "a content has no parts")
        for part in _joined(content["parts"]):
            if part.get("thoughtSignature"):
                yield Entry("reasoning", id=part["thoughtSignature"])
            if call := part.get("functionCall"):
                yield Entry("call", canonical_arguments(call.get("args", {})), call.get("id", ""), call["name"])
            elif result := part.get("functionResponse"):
                response = result["response"]
                require(isinstance(response, dict), "a function's response is no object")
                text = response.get("output") or response.get("error") or canonical(response)
                yield Entry("result", text, result.get("id", ""), result["name"], images=images_of(result.get("parts")))
            elif part.get("text") and not part.get("thought"):
                yield Entry("text" if content.get("role") == "model" else "user", part["text"])

    def check(self, body, entries):
        given = {"tools", "toolConfig", "systemInstruction"} & set(body)
        require(not (body.get("cachedContent") and given), "cachedContent excludes tools and a system instruction")

    def whole(self, id, parts, usage, body):
        content = [_part(part) for part in parts]
        # The signature stands on the first call, or else on the last part.
        for thought in (part for part in parts if isinstance(part, Think)):
            next((part for part in content if "functionCall" in part), content[-1])["thoughtSignature"] = thought.id
        return {
            "candidates": [{"content": {"role": "model", "parts": content}, "finishReason": "STOP", "index": 0}],
            "usageMetadata": {
                "promptTokenCount": usage.prompt,
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": usage.output,
                "totalTokenCount": usage.prompt + usage.output,
            },
            "modelVersion": "gemini-3.1-pro",
            "responseId": id,
        }

    def events(self, whole, body):
        def chunk(part):
            early = {"promptTokenCount": whole["usageMetadata"]["promptTokenCount"]}
            content = {"role": "model", "parts": [part]}
            return whole | {"candidates": [{"content": content, "index": 0}], "usageMetadata": early}

        candidate = whole["candidates"][0]
        for part in candidate["content"]["parts"]:
            if "functionCall" in part or part.get("thought"):
                yield "call" if "functionCall" in part else "", None, chunk(part)
            else:
                *first, last = halves(part["text"])
                yield from (("text", None, chunk({"text": piece})) for piece in first)
                yield "text", None, chunk(part | {"text": last})
        yield "end", None, whole | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]}

    def count(self, tokens):
        return {"totalTokens": tokens}

    def error(self, status, message):
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "UNAVAILABLE")}}

    def url(self, stream):
        return self.endpoint + (":streamGenerateContent?alt=sse" if stream else ":generateContent")

    def auth(self, key):
        return {"x-goog-api-key": key}

    def request(self, history, tools, stream):
        declared = [{"name": name, "description": f"{name}.", "parametersJsonSchema": schema(name)} for name in tools]
        body = {"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": history}
        return body | ({"tools": [{"functionDeclarations": declared}]} if tools else {})

    def forcing(self, name):
        return {"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [name]}}}

    def user(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    def results(self, answers):
        results = [_identified(call.id, name=call.name, **_response(output)) for call, output in answers]
        return [{"role": "user", "parts": [{"functionResponse": result} for result in results]}]

    def assemble(self, events):
        chunks = [data for _, data in events]
        assert not any("error" in chunk for chunk in chunks), chunks[-1]
        candidates = [chunk["candidates"][0] for chunk in chunks if chunk.get("candidates")]
        assert not any(candidate.get("finishReason") for candidate in candidates[:-1]), "a finish reason comes early"
        parts = [part for candidate in candidates for part in candidate.get("content", {}).get("parts", [])]
        return chunks[-1] | {"candidates": [candidates[-1] | {"content": {"role": "model", "parts": parts}}]}

    def turn(self, whole):
        candidate = whole["candidates"][0]
        assert candidate.get("finishReason") == "STOP", candidate
        return [{"role": "model", "parts": _joined(candidate["content"]["parts"])}]

    def usage(self, whole):
        usage = whole["usageMetadata"]
        return Usage(usage["promptTokenCount"], usage["cachedContentTokenCount"], output=usage["candidatesTokenCount"])


def _identified(id, **fields):
    return fields | ({"id": id} if id else {})


def _response(output):
    if not isinstance(output, Image):
        return {"response": {"output": output}}
    image = {"inlineData": {"mimeType": "image/png", "data": output.data}}
    return {"response": {"output": output.caption}, "parts": [image]}


def _part(part):
    if isinstance(part, Call):
        return {"functionCall": _identified(part.id, name=part.name, args=part.arguments)}
    return {"text": part.text} | ({"thought": True} if isinstance(part, Think) else {})


def _joined(parts):
    """Neighbouring pieces of text as one part."""
    joined = []
    for part in parts:
        if joined and set(joined[-1]) == {"text"} and "text" in part and not part.get("thought"):
            joined[-1] = part | {"text": joined[-1]["text"] + part["text"]}
        elif part != {"text": ""}:
            joined.append(part)
    return joined
