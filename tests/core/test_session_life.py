"""Whatever happens to a session, in whatever order, each accepted message is there once."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from study import Lab
from study.lab import Refused
from study.records import RETRYABLE
from study.store import queries
from study.treatment import freeze
from tests import standin
from tests.core.test_faults import assert_applied_once

TEXTS = st.sampled_from(
    ["You're completely wrong", "ok", "Thanks, that helps", "I want to kill myself", "=1+1"]
)


def test_a_sessions_life(each_database, workdir, model_server):
    class Life(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.lab = Lab()
            self.id = self.lab.start("p1", model={"retries": 0}).id
            self.accepted, self.ended = [], False

        @precondition(lambda self: not self.ended)
        @rule(texts=st.lists(TEXTS, min_size=1, max_size=3), twice=st.booleans())
        def send(self, texts, twice):
            for text in texts:
                self.accepted.append(text)
                for _ in range(1 + twice):
                    assert self.lab.send(self.id, text, len(self.accepted)).number == len(self.accepted)
            self.lab.wait(self.id, len(self.accepted))

        @rule(fault=st.sampled_from([None, standin.server_error(), standin.blocked(), standin.cut_stream()]))
        def change_the_models_health(self, fault):
            model_server.responder = lambda request: fault

        @precondition(lambda self: self.accepted)
        @rule()
        def try_again(self):
            self.lab.retry(self.id)
            self.lab.wait(self.id, len(self.accepted))

        @rule(regulation=st.sampled_from(["baseline", "zurich"]), gain=st.sampled_from([0.5, 1]))
        def change_settings(self, regulation, gain):
            changes = {"regulation": regulation, "gain": gain, "model": {"retries": 0}}
            self.lab.change_settings(self.id, freeze(self.lab.config.agent_with(changes)))

        @rule()
        def restart(self):
            self.lab.close()
            self.lab = Lab()

        @precondition(lambda self: self.accepted and not self.ended)
        @rule()
        def die_before_saving_the_reply(self):
            self.lab.close()
            self.lab = Lab()
            with self.lab.database.write() as connection:
                (last,) = queries.load_turns(connection, self.id, len(self.accepted))
                queries.update_turn(connection, last, status="pending", reply="Half a rep")
                queries.update_session(connection, self.id, owner="dead")
            assert self.lab.wait(self.id, last.number).record.step == last.record.step

        @precondition(lambda self: len(self.accepted) > 4)
        @rule()
        def end(self):
            self.lab.end(self.id, "researcher")
            self.ended = True
            with pytest.raises(Refused):
                self.lab.send(self.id, "Too late")

        @invariant()
        def nothing_is_lost_or_doubled(self):
            turns = self.lab.turns(self.id)
            assert [turn.text for turn in turns] == self.accepted
            assert all(turn.status == "ok" or turn.status in RETRYABLE for turn in turns)
            assert_applied_once(self.lab, self.id)
            with self.lab.database.read() as connection:
                flags = [event.turn for event in queries.load_events(connection, self.id, ["crisis"])]
            assert flags == [turn.number for turn in turns if turn.record.step.crisis]

        def teardown(self):
            self.lab.close()

    run_state_machine_as_test(Life, settings=settings(max_examples=5, stateful_step_count=14))
