from cai.flows.definition import Flow
from dashboard.flow_diagram import flow_source
from study.config import load_config


def test_an_outer_state_is_a_cluster_and_only_the_current_state_is_marked(workdir):
    lines = flow_source(load_config().agent.flows["coaching-session"], "obstacles").splitlines()
    inside = "\n".join(lines[lines.index("subgraph cluster_s0 {") : lines.index("}")])
    assert '"goal"' in inside and '"plan"' in inside and "wrap-up" not in inside
    assert ['"obstacles (now)"' in line for line in lines if "penwidth" in line] == [True]
    assert ["wants_to_stop" in line for line in lines if "ltail=cluster_s0" in line] == [True]


def test_a_name_cannot_break_out_of_its_label():
    source = flow_source(Flow.model_validate({"states": {'a\\" URL="x': {}}}))
    assert r'label="a\\\" URL=\"x"' in source
