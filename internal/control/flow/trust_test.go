package flow

import (
	"context"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestWhichIdleAgentIsTrusted(t *testing.T) {
	const fastTrack, noScript = "OS_DEPLOY__FAST_TRACK=true", "OS_AGENT__REQUIRE_BOOT_SCRIPT=false"
	proven := model.AgentSession{Recognition: model.ByBootMedium}
	firstCaller := model.AgentSession{Recognition: model.AsFirstCaller}
	contested := model.AgentSession{Recognition: model.ByBootMedium, Contest: "two callers"}
	for name, c := range map[string]struct {
		environment []string
		session     model.AgentSession
		want        bool
	}{
		"one that proved itself":                     {[]string{fastTrack}, proven, true},
		"none without fast track":                    {nil, proven, false},
		"not a contested one":                        {[]string{fastTrack}, contested, false},
		"not the first caller, if a boot would tell": {[]string{fastTrack}, firstCaller, false},
		"the first caller, if a boot would not":      {[]string{fastTrack, noScript}, firstCaller, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.environment...)
			r.node.Agent = c.session
			if got := r.trustsIdleAgent(r.machine()); got != c.want {
				t.Errorf("trusted: %v", got)
			}
		})
	}
}

func TestNoPhaseRunsOnAContestedBoot(t *testing.T) {
	r := newRig(t)
	ranAfter := false
	op := NewOperation(lifecycle.CleanWork, model.Request{To: lifecycle.Available})
	r.run(op, func(_ context.Context, j *job) ([]engine.Phase, error) {
		before := repeat("before", func(context.Context) error {
			j.Update(func(n *model.Node) { n.Agent.Contest = "two callers" })
			return nil
		})
		after := repeat("after", func(context.Context) error {
			ranAfter = true
			return nil
		})
		return j.unlessContested([]engine.Phase{before, after}), nil
	})
	r.endedWith("cannot be trusted")
	if ranAfter || r.node.State != lifecycle.CleanFailed {
		t.Errorf("the node is %s, and the next phase ran: %v", r.node.State, ranAfter)
	}
}

func TestAStepIsSentOnceAndOnlyToTheAgentThatItBeganWith(t *testing.T) {
	const unsent, restarted = "unsent", "restarted"
	for name, c := range map[string]struct {
		checkpoint commandCheckpoint
		listed     []string
		want       string
	}{
		"the first step":            {commandCheckpoint{Session: "s"}, nil, unsent},
		"a later step":              {commandCheckpoint{Session: "s", Earlier: "1"}, []string{"1"}, unsent},
		"its reply was lost":        {commandCheckpoint{Session: "s", Earlier: "1"}, []string{"1", "2"}, "2"},
		"it is under way":           {commandCheckpoint{Session: "s", ID: "1"}, []string{"1"}, "1"},
		"another boot":              {commandCheckpoint{Session: "old"}, nil, restarted},
		"earlier steps are gone":    {commandCheckpoint{Session: "s", Earlier: "1"}, nil, restarted},
		"its command is gone":       {commandCheckpoint{Session: "s", ID: "1"}, nil, restarted},
		"another is in place of it": {commandCheckpoint{Session: "s", ID: "1"}, []string{"9"}, restarted},
	} {
		var commands []proto.Command
		for _, id := range c.listed {
			commands = append(commands, proto.Command{ID: id})
		}
		command, started, err := c.checkpoint.find("s", commands)
		got := command.ID
		if err != nil {
			got = restarted
		} else if !started {
			got = unsent
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
