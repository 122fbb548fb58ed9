package redfish

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"

	"github.com/ingot-metal/ingot/internal/driver"
)

// endedStates are the only ones in which a task surely does no more work. The
// zero state is a task that vanished while the list was read. The last three are Dell's.
var endedStates = []string{"", "Completed", "Killed", "Exception", "Cancelled", "Failed", "CompletedWithErrors", "RebootFailed"}

// activeStates are those of a task that goes on by itself, or at the next reboot.
// The first line has Redfish's, and the second Dell's.
var activeStates = []string{
	"New", "Starting", "Running", "Pending", "Stopping", "Cancelling", "Service", "Continue", "Validating",
	"Scheduling", "Scheduled", "Downloading", "Downloaded", "Waiting", "ReadyForExecution", "RebootPending", "RebootCompleted", "PendingActivation",
}

var knownStates = slices.Concat(endedStates, activeStates)

// updateWords mark a firmware update. Redfish gives tasks no kind, so this
// errs on the side of seeing one.
var updateWords = []string{"update", "upgrade", "firmware", "flash"}

type taskResource struct {
	ID                    string `json:"Id"`
	Name, Description     string
	Self                  string `json:"@odata.id"`
	TaskMonitor           string
	TaskState, TaskStatus string
	// A BMC may answer with a Job in place of a Task.
	JobState, JobStatus string
	Payload             struct {
		TargetURI string `json:"TargetUri"`
	}
	Messages []message
	dellJob
	Oem struct {
		Dell struct {
			dellJob
			JobState string
		}
	}
}

// dellJob is what iDRAC adds to a job, and shows in the Oem of its task.
type dellJob struct {
	message
	JobType string
}

// RunningUpdate implements driver.UpdateWatcher, from the TaskService.
func (d *Driver) RunningUpdate(ctx context.Context, t *driver.Target) (string, error) {
	return call(ctx, d, t, func(c *conn) (string, error) {
		tasks, err := c.updates()
		if len(tasks) == 0 {
			return "", err
		}
		return c.quote(cmp.Or(tasks[0].Name, tasks[0].ID, "firmware update")), nil
	})
}

// updates lists the firmware updates that have not ended.
func (c *conn) updates() ([]taskResource, error) {
	var service struct{ Tasks common.Link }
	if err := c.getOptional(c.service.Tasks, &service); err != nil {
		return nil, err
	}
	tasks, err := each[taskResource](c, service.Tasks)
	return slices.DeleteFunc(tasks, func(t taskResource) bool { return slices.Contains(endedStates, t.TaskState) || !t.isUpdate() }), err
}

func (t taskResource) isUpdate() bool {
	clues := []string{t.Name, t.Description, t.Payload.TargetURI}
	for _, m := range t.Messages {
		clues = append(clues, m.ID)
	}
	text := strings.ToLower(strings.Join(clues, " "))
	return slices.ContainsFunc(updateWords, func(word string) bool { return strings.Contains(text, word) })
}
