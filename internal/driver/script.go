package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

var (
	// ErrUnsure matches the error of a request that the device may have carried
	// out all the same, such as one whose answer was lost.
	ErrUnsure = errors.New("the device may have carried the request out")
	// ErrCannotTell means that a request may or may not have been carried out.
	// The operation halts, and the node goes into maintenance.
	ErrCannotTell = errors.New("the BMC does not tell whether it got the request")
	// ErrStalled is for a wait in which the BMC answers, but not that it is at
	// work. The wait goes on, and an abort ends it whatever the step.
	ErrStalled = errors.New("the BMC shows no progress")
)

// Journal is what a Script has done so far. It is stored sealed.
type Journal struct {
	Stages map[string]stage `json:"stages,omitempty"`
	// Power is a change that the script waits for. The flow makes and clears it.
	Power model.PowerTarget `json:"power,omitempty"`
	// InAgent is set while the script waits for the agent. The flow clears it.
	InAgent bool `json:"in_agent,omitempty"`
}

type stage struct {
	Done bool `json:"done,omitempty"`
	// Since is when a wait began, or a request was about to be sent.
	Since time.Time `json:"since,omitzero"`
	// Lost is the error of a request that may have been carried out.
	Lost  string          `json:"lost,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Script runs a step of several stages. The step's function is run from the top
// each time that the operation wakes. A stage that is done is passed over, and
// its value is restored. Once a stage has paused or failed, later ones do
// nothing and what the function returns is ignored. So code between stages must
// have no effects, and must bear values that were never filled.
//
// A stage's name is stored, and must be unique within the step. Its value is a
// pointer to something that JSON can hold, or nil.
type Script struct {
	*Call
	journal *Journal
	commit  func() error
	poll    time.Duration

	outcome model.Outcome
	err     error
	stopped bool
}

// RunScript runs a step's Script as far as it goes. commit stores the journal
// and the node's changes. poll is how soon to look again for a lost request.
func RunScript(ctx context.Context, step Step, call *Call, journal *Journal, poll time.Duration, commit func() error) (model.Outcome, error) {
	if journal.Stages == nil {
		journal.Stages = map[string]stage{}
	}
	s := &Script{Call: call, journal: journal, commit: commit, poll: poll}
	if err := step.Script(ctx, s); !s.stopped {
		return model.Outcome{}, err
	}
	return s.outcome, s.err
}

// Stopped reports that this run has paused or failed. Loops must end on it.
func (s *Script) Stopped() bool { return s.stopped }

// Fail ends the step with err, unless that is nil or the run has stopped.
func (s *Script) Fail(err error) {
	if err != nil && !s.stopped {
		s.err, s.stopped = err, true
	}
}

// open restores a stage's value, and reports whether the stage has work left.
func (s *Script) open(name string, value any) (stage, bool) {
	st := s.journal.Stages[name]
	if !s.stopped && value != nil && st.Value != nil {
		s.Fail(json.Unmarshal(st.Value, value))
	}
	return st, !s.stopped && !st.Done
}

func (s *Script) keep(name string, st stage, value any) {
	if value != nil {
		var err error
		st.Value, err = json.Marshal(value)
		s.Fail(err)
	}
	s.journal.Stages[name] = st
}

// Do runs an action that is safe to repeat, and keeps what it puts into value.
func (s *Script) Do(name string, value any, action func() error) {
	if _, due := s.open(name, value); due {
		if s.Fail(action()); !s.stopped {
			s.keep(name, stage{Done: true}, value)
		}
	}
}

// Once makes a request that is not safe to repeat. The intent is committed
// before send runs, and what send puts into value is committed after it.
//
// If the server died in between, or send's error is ErrUnsure, find asks the
// device whether it has the request, and if so fills value. If not, the request
// is sent after a crash and has failed otherwise. find is tried until the
// step's deadline, unless its error is ErrCannotTell, for which a nil find stands.
func (s *Script) Once(name string, value any, send func() error, find func() (bool, error)) {
	st, due := s.open(name, value)
	if !due || (!st.Since.IsZero() && !s.mayResend(name, st, value, find)) {
		return
	}
	st = stage{Since: model.Now()}
	s.keep(name, st, nil)
	if s.Fail(s.commit()); s.stopped {
		return
	}
	switch err := send(); {
	case err == nil:
		s.keep(name, stage{Done: true}, value)
		s.Fail(s.commit())
	case errors.Is(err, ErrUnsure) && find != nil:
		st.Lost = err.Error()
		s.keep(name, st, nil)
		s.pause("the BMC to show whether it got a request", s.poll, s.Deadline)
	default:
		s.Fail(err)
	}
}

// mayResend settles a request whose outcome was not stored.
func (s *Script) mayResend(name string, st stage, value any, find func() (bool, error)) bool {
	found, err := false, ErrCannotTell
	if find != nil {
		found, err = find()
	}
	switch {
	case errors.Is(err, ErrCannotTell) && st.Lost != "":
		s.Fail(model.DeviceFailed.Errorf("%s", st.Lost))
	case errors.Is(err, ErrCannotTell):
		s.Fail(fmt.Errorf("%s: %w", name, err))
	case err != nil:
		s.pause(fmt.Sprintf("the BMC to show whether it got a request (%v)", err), s.poll, s.Deadline)
	case found:
		s.keep(name, stage{Done: true}, value)
	case st.Lost != "":
		s.Fail(model.DeviceFailed.Errorf("%s", st.Lost))
	default:
		return true
	}
	return false
}

// Wait describes what a stage waits for.
type Wait struct {
	// For completes the sentence "The node is waiting for ...".
	For  string
	Poll time.Duration
	// Limit runs from the start of the stage. Zero means the step's deadline.
	Limit time.Duration
}

// Await parks the operation until over reports true. A BMC may fail every
// request while it works, so an error only means "not yet". value is kept
// between polls: put the verdict there, and judge it after Await.
func (s *Script) Await(name string, value any, w Wait, over func() (bool, error)) {
	st, due := s.open(name, value)
	if !due {
		return
	}
	// The time for which no server ran is not the machine's fault.
	if st.Since.IsZero() || s.Crashed {
		st.Since = model.Now()
	}
	done, err := over()
	st.Done = done && err == nil
	if s.keep(name, st, value); st.Done {
		return
	}
	if err != nil {
		w.For += " (" + err.Error() + ")"
	}
	deadline := s.Deadline
	if w.Limit > 0 {
		deadline = st.Since.Add(w.Limit)
	}
	s.pause(w.For, w.Poll, deadline)
	s.outcome.Stalled = errors.Is(err, ErrStalled)
}

// Sleep parks the operation for a time.
func (s *Script) Sleep(name string, d time.Duration) {
	var until time.Time
	s.Do(name+": start", &until, func() error {
		until = model.Now().Add(d)
		return nil
	})
	left := time.Until(until)
	s.Await(name, nil, Wait{For: "a pause of " + d.String() + " to end", Poll: left, Limit: d + time.Minute},
		func() (bool, error) { return left <= 0, nil })
}

func (s *Script) pause(waitingFor string, poll time.Duration, deadline time.Time) {
	if !s.stopped {
		s.outcome, s.stopped = model.Outcome{Pause: model.PauseCallback, WaitingFor: waitingFor, Poll: poll, Deadline: deadline}, true
	}
}

// Reboot has the flow restart the machine, or start it if it is off. A machine
// that must stay on gets a reset. It boots the agent's ramdisk if the work may.
// The next stage runs once power is on, which is long before POST has ended.
func (s *Script) Reboot(name string) { s.power(name, model.TargetReboot) }

// PowerOff has the flow turn the machine off. It fails for one that must stay on.
func (s *Script) PowerOff(name string) { s.power(name, model.TargetOff) }

// PowerOn is Reboot for a machine that is off, and nothing otherwise.
func (s *Script) PowerOn(ctx context.Context, name string) {
	var state model.PowerState
	s.Do(name+": read the power state", &state, func() (err error) {
		state, err = s.PowerState(ctx)
		return err
	})
	if state == model.PowerOff {
		s.Reboot(name)
	}
}

// InAgent has the flow run the agent's step of the same name and arguments,
// whose failure ends the step. It is for a Step that is AlsoInBand.
func (s *Script) InAgent(name string) {
	if _, due := s.open(name, nil); due {
		s.keep(name, stage{Done: true}, nil)
		s.journal.InAgent, s.stopped = true, true
	}
}

func (s *Script) power(name string, target model.PowerTarget) {
	if _, due := s.open(name, nil); due {
		s.keep(name, stage{Done: true}, nil)
		s.journal.Power, s.stopped = target, true
	}
}
