"""One chat, as each model API spells it: the agent looks up a parcel and the weather at once, and answers."""

import json

SYSTEM, QUERY, ANSWER = "Help with parcels.", "Is parcel 88 late?", "Snow has delayed it."
PARCEL, WEATHER = {"id": 88}, {"city": "Tromsø"}
CALLS = [("find_parcel", PARCEL, '{"at":"Tromsø"}'), ("weather", WEATHER, '{"sky":"snow"}')]
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}

OPENAI = {
    "tools": [{"type": "function", "function": {"name": "find_parcel", "parameters": SCHEMA}}],
    "messages": [
        {"role": "developer", "content": SYSTEM},
        {
            "role": "user",
            "content": [{"type": "text", "text": QUERY}, {"type": "image_url", "image_url": {"url": ""}}],
        },
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [
                {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
                for name, args, _ in CALLS
            ],
        },
        *({"role": "tool", "tool_call_id": name, "content": result} for name, _, result in reversed(CALLS)),
        {"role": "assistant", "content": ANSWER},
    ],
}
RESPONSES = {
    "instructions": SYSTEM,
    "tools": [{"type": "function", "name": "find_parcel", "parameters": SCHEMA}],
    "input": [
        {"role": "user", "content": [{"type": "input_text", "text": QUERY}]},
        {"type": "reasoning", "id": "r", "summary": [], "content": [{"type": "reasoning_text", "text": "Hmm."}]},
        *(
            {"type": "function_call", "id": f"fc_{name}", "call_id": name, "name": name, "arguments": json.dumps(args)}
            for name, args, _ in CALLS
        ),
        *({"type": "function_call_output", "call_id": name, "output": result} for name, _, result in CALLS),
    ],
    "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}],
}
ANTHROPIC = {
    "system": [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
    "tools": [{"name": "find_parcel", "input_schema": SCHEMA}],
    "messages": [
        {"role": "user", "content": QUERY},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hmm.", "signature": "x"},
                *({"type": "tool_use", "id": name, "name": name, "input": args} for name, args, _ in CALLS),
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": name, "content": [{"type": "text", "text": result}]}
                for name, _, result in CALLS
            ],
        },
        {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]},
    ],
}
BEDROCK = {
    "system": [{"text": SYSTEM}, {"cachePoint": {"type": "default"}}],
    "toolConfig": {"tools": [{"toolSpec": {"name": "find_parcel", "inputSchema": {"json": SCHEMA}}}]},
    "messages": [
        {"role": "user", "content": [{"guardContent": {"text": {"text": QUERY}}}]},
        {
            "role": "assistant",
            "content": [
                {"reasoningContent": {"reasoningText": {"text": "Hmm."}}},
                *({"toolUse": {"toolUseId": name, "name": name, "input": args}} for name, args, _ in CALLS),
            ],
        },
        {
            "role": "user",
            "content": [
                {"toolResult": {"toolUseId": name, "content": [{"json": json.loads(result)}], "status": "success"}}
                for name, _, result in CALLS
            ],
        },
    ],
    "output": {"message": {"role": "assistant", "content": [{"citationsContent": {"content": [{"text": ANSWER}]}}]}},
}
GEMINI = {
    "systemInstruction": {"parts": [{"text": SYSTEM}]},
    "tools": [{"functionDeclarations": [{"name": "find_parcel", "parameters": SCHEMA}]}],
    "contents": [
        {"parts": [{"text": QUERY}, {"inlineData": {"mimeType": "image/png", "data": "AA=="}}]},
        {
            "role": "model",
            "parts": [
                {"text": "Hmm.", "thought": True},
                *({"functionCall": {"name": name, "args": args}, "thoughtSignature": "x"} for name, args, _ in CALLS),
            ],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"name": name, "response": json.loads(result)}} for name, _, result in CALLS
            ],
        },
        {"role": "model", "parts": [{"text": ANSWER}]},
    ],
}
CHATS = {"openai": OPENAI, "responses": RESPONSES, "anthropic": ANTHROPIC, "bedrock": BEDROCK, "gemini": GEMINI}
