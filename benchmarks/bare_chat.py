"""The least that a Streamlit chat can be: the yardstick for server CPU per turn."""

import streamlit as st
from openai import OpenAI

client = st.cache_resource(lambda: OpenAI())()
history = st.session_state.setdefault("history", [])
for said in history:
    st.chat_message(said["role"]).markdown(said["content"])
if text := st.chat_input(key="message"):
    history.append({"role": "user", "content": text})
    st.chat_message("user").markdown(text)
    stream = client.chat.completions.create(model="stand-in", messages=history, stream=True)
    history.append({"role": "assistant", "content": st.chat_message("assistant").write_stream(stream)})
