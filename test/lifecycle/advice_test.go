package lifecycle

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// gentlestFirst is the specification of the order in which verbs are offered.
var gentlestFirst = map[lifecycle.State]string{
	lifecycle.Enroll: "manage", lifecycle.Manageable: "adopt inspect clean provide", lifecycle.Available: "manage deploy",
	lifecycle.InspectWait: "abort", lifecycle.InspectFailed: "manage inspect", lifecycle.AdoptFailed: "manage adopt",
	lifecycle.CleanWait: "abort", lifecycle.CleanHold: "abort unhold", lifecycle.CleanFailed: "manage",
	lifecycle.DeployWait: "abort undeploy", lifecycle.DeployHold: "abort unhold", lifecycle.DeployFailed: "deploy rebuild undeploy",
	lifecycle.Active: "service rescue rebuild undeploy", lifecycle.Error: "rebuild undeploy",
	lifecycle.RescueWait: "abort undeploy", lifecycle.Rescue: "unrescue rescue undeploy",
	lifecycle.RescueFailed: "unrescue rescue undeploy", lifecycle.UnrescueFailed: "unrescue rescue undeploy",
	lifecycle.ServiceWait: "abort undeploy", lifecycle.ServiceHold: "abort unhold", lifecycle.ServiceFailed: "abort service rescue undeploy",
}

func TestTheLeastDestructiveWayComesFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	offer := regexp.MustCompile(`^(\w+ .+): ingot node (\w+) m\d+$`)
	for state := range allowed {
		m := w.reach(state)
		var advised, effects []string
		// A waiting node is now and then seen at work, when it takes no verb.
		w.eventually(string(state)+" has advice", func() bool {
			for _, line := range m.why().Next {
				if parts := offer.FindStringSubmatch(line); parts != nil {
					advised, effects = append(advised, parts[2]), append(effects, parts[1]+".")
				}
			}
			return len(advised) > 0 || !state.Passing()
		})
		equal(t, "why in "+string(state), strings.Join(advised, " "), gentlestFirst[state])
		if advised[len(advised)-1] == "undeploy" {
			contains(t, effects[len(effects)-1], "erases the disks")
		}

		var reply struct {
			Actions []struct{ Kind, Target, Effect string }
		}
		w.eventually(string(state)+" has actions", func() bool {
			w.expect(http.StatusOK, "GET", "/ingot"+m.path()+"/actions", "").into(t, &reply)
			return reply.Actions[0].Kind == "provision"
		})
		for i, verb := range advised {
			equal(t, "an action in "+string(state), reply.Actions[i], struct{ Kind, Target, Effect string }{"provision", verb, effects[i]})
		}
	}
	contains(t, strings.Join(w.active(`"automated_clean": false`).why().Next, "\n"), "erases no disk")
}
