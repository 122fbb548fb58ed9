package lifecycle

import "slices"

// Verb is the target of a provision request.
type Verb string

// The verbs, under the names that every API version knows.
const (
	Manage       Verb = "manage"
	Inspect      Verb = "inspect"
	Clean        Verb = "clean"
	Provide      Verb = "provide"
	Adopt        Verb = "adopt"
	Deploy       Verb = "active"
	Rebuild      Verb = "rebuild"
	Undeploy     Verb = "deleted"
	StartRescue  Verb = "rescue"
	Unrescue     Verb = "unrescue"
	Service      Verb = "service"
	Abort        Verb = "abort"
	Unhold       Verb = "unhold"
	deployAlias  Verb = "deploy"
	deletedAlias Verb = "undeploy"
)

// Canonical maps the aliases deploy and undeploy to active and deleted.
func (v Verb) Canonical() Verb {
	switch v {
	case deployAlias:
		return Deploy
	case deletedAlias:
		return Undeploy
	default:
		return v
	}
}

// A Transition says what a verb does in some states.
type Transition struct {
	From []State
	Verb Verb
	// Work is the operation that the verb starts. It is empty when the verb
	// takes effect at once or steers the operation under way.
	Work Work
	// To is where the node rests if all goes well; for Unhold, the state in
	// which the work carries on.
	To State
}

var table = []Transition{
	{[]State{Enroll}, Manage, VerifyWork, Manageable},
	{[]State{AdoptFailed, CleanFailed, InspectFailed, Available}, Manage, "", Manageable},
	{[]State{Manageable, InspectFailed}, Inspect, InspectWork, Manageable},
	{[]State{Manageable}, Clean, CleanWork, Manageable},
	{[]State{Manageable}, Provide, CleanWork, Available},
	{[]State{Manageable, AdoptFailed}, Adopt, AdoptWork, Active},
	{[]State{Available, DeployFailed}, Deploy, DeployWork, Active},
	{[]State{Active, DeployFailed, Error}, Rebuild, DeployWork, Active},
	{[]State{
		Active, DeployWait, DeployFailed, Error, Rescue, RescueWait, RescueFailed, UnrescueFailed,
		ServiceWait, ServiceFailed,
	}, Undeploy, TearDownWork, Available},
	{[]State{Active, Rescue, RescueFailed, UnrescueFailed, ServiceFailed}, StartRescue, RescueWork, Rescue},
	{[]State{Rescue, RescueFailed, UnrescueFailed}, Unrescue, UnrescueWork, Active},
	{[]State{Active, ServiceFailed}, Service, ServiceWork, Active},
	{[]State{ServiceFailed}, Abort, ServiceWork, Active},
	{[]State{InspectWait}, Abort, "", InspectFailed},
	{[]State{CleanWait, CleanHold}, Abort, "", CleanFailed},
	{[]State{DeployWait, DeployHold}, Abort, "", DeployFailed},
	{[]State{RescueWait}, Abort, "", RescueFailed},
	{[]State{ServiceWait, ServiceHold}, Abort, "", ServiceFailed},
	{[]State{CleanHold}, Unhold, "", CleanWait},
	{[]State{DeployHold}, Unhold, "", DeployWait},
	{[]State{ServiceHold}, Unhold, "", ServiceWait},
}

// Lookup returns what verb does in state from, if it is allowed there.
func Lookup(from State, verb Verb) (Transition, bool) {
	verb = verb.Canonical()
	for _, t := range table {
		if t.Verb == verb && slices.Contains(t.From, from) {
			return t, true
		}
	}
	return Transition{}, false
}

// Verbs lists every verb once, without aliases.
func Verbs() []Verb {
	var verbs []Verb
	for _, t := range table {
		if !slices.Contains(verbs, t.Verb) {
			verbs = append(verbs, t.Verb)
		}
	}
	return verbs
}

// Allowed lists the verbs that s accepts.
func (s State) Allowed() []Verb {
	var verbs []Verb
	for _, t := range table {
		if slices.Contains(t.From, s) {
			verbs = append(verbs, t.Verb)
		}
	}
	return verbs
}
