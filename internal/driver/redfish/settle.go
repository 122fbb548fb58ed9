package redfish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// When a task does its work, as Redfish spells it.
const (
	Immediate = "Immediate"
	OnReset   = "OnReset"
)

// resetWords are in the ids of messages that ask for a reset of the machine.
// JCP001 is iDRAC's "Task successfully scheduled".
var resetWords = []string{"ResetRequired", "AwaitToActivate", "AwaitToUpdate", "JCP001"}

func asksForReset(text string) bool {
	return slices.ContainsFunc(resetWords, func(word string) bool { return strings.Contains(text, word) })
}

// staged reports that a task does no more until the machine restarts. Redfish
// has no state for that, so one that has not begun for long is taken for staged.
func (t Task) staged(patience time.Duration) bool {
	switch {
	case t.When != "":
		return t.When == OnReset
	case t.State == "Running":
		return false
	}
	idle := slices.Contains([]string{"Pending", "Starting", "Scheduled"}, t.State) && time.Since(t.Since) > patience
	return idle || asksForReset(t.IDs)
}

// pollAll reads the tasks that have not ended, and reports whether each is over.
func (c Client) pollAll(tasks []Task, over func(Task) bool) (bool, error) {
	var stalled error
	atWork := false
	for i := range tasks {
		if !tasks[i].Ended() {
			if err := c.Poll(&tasks[i]); err != nil {
				return false, err
			}
		}
		if !over(tasks[i]) {
			stalled = tasks[i].Stalled()
			atWork = atWork || stalled == nil
		}
	}
	if atWork {
		return false, nil
	}
	return stalled == nil, stalled
}

// Settle sees tasks to their end, with one reboot if any waits for that. It
// leaves it to the caller to judge them. what completes "the BMC to finish ...".
func (d *Driver) Settle(ctx context.Context, s *driver.Script, name, what string, tasks ...Task) []Task {
	state := struct {
		Tasks  []Task
		Reboot bool
	}{Tasks: tasks}
	staged := func(t Task) bool { return t.Err() == nil && t.staged(d.options.RebootDelay) }
	d.Await(ctx, s, name+": await", &state, "the BMC to finish "+what, 0, func(c Client) (bool, error) {
		over, err := c.pollAll(state.Tasks, func(t Task) bool { return t.Ended() || staged(t) })
		state.Reboot = slices.ContainsFunc(state.Tasks, staged)
		return over, err
	})
	if state.Reboot {
		s.Reboot(name + ": reboot")
		d.Await(ctx, s, name+": await after the reboot", &state, "the BMC to finish "+what, 0, func(c Client) (bool, error) {
			return c.pollAll(state.Tasks, Task.Ended)
		})
		d.AwaitPOST(ctx, s, name+": await POST")
	}
	return state.Tasks
}

// Failure returns the errors of the tasks that failed.
func Failure(tasks []Task) error {
	var errs []error
	for _, t := range tasks {
		errs = append(errs, t.Err())
	}
	return errors.Join(errs...)
}

// Unproven is Failure for work that leaves nothing to read back, so that a task
// that has vanished is a failure too.
func Unproven(tasks []Task) error {
	if slices.ContainsFunc(tasks, func(t Task) bool { return t.Gone }) {
		return model.DeviceFailed.Errorf("the BMC no longer shows its task, so the result is unknown")
	}
	return Failure(tasks)
}

// The values of BootProgress.LastState, and of HPE's PostState, that tell
// whether POST has ended. Others, such as None and OEM, tell nothing.
var (
	afterPOST = []string{"SystemHardwareInitializationComplete", "OSBootStarted", "OSRunning", "FinishedPost", "InPostDiscoveryComplete"}
	inPOST    = []string{
		"PrimaryProcessorInitializationStarted", "BusInitializationStarted", "MemoryInitializationStarted",
		"SecondaryProcessorInitializationStarted", "PCIResourceConfigStarted", "InPost", "InPostDiscoveryStart",
	}
)

// AwaitPOST waits until the firmware has done whatever a reboot was for. With
// no word from the agent or the BMC, it lets the reboot delay pass.
func (d *Driver) AwaitPOST(ctx context.Context, s *driver.Script, name string) {
	var began time.Time
	d.Await(ctx, s, name, &began, "the machine to finish POST", 0, func(c Client) (bool, error) {
		began = cmp.Or(began, model.Now())
		var system struct {
			BootProgress struct{ LastState string }
			Oem          struct{ Hpe struct{ PostState string } }
		}
		_, err := c.System(&system)
		state := cmp.Or(system.Oem.Hpe.PostState, system.BootProgress.LastState)
		// At first a BMC may still show how the last boot ended.
		waited := time.Since(began)
		return s.Node().Agent.Ready() || (slices.Contains(afterPOST, state) && waited >= d.options.JobPoll) ||
			(!slices.Contains(inPOST, state) && waited >= d.options.RebootDelay), err
	})
}

// refresh fills a cache, for which a BMC may be too busy just after a job.
func (d *Driver) refresh(ctx context.Context, s *driver.Script, name, what string, fill func(context.Context) error) {
	wait := driver.Wait{For: "the BMC to list " + what, Poll: d.options.JobPoll, Limit: d.options.RestartTimeout}
	s.Await(name, nil, wait, func() (bool, error) { return true, fill(ctx) })
}
