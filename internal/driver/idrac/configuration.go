package idrac

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	importFrom = "import_configuration_location"
	exportTo   = "export_configuration_location"
)

func (d *Driver) moldSteps() []driver.Step {
	from := model.Arg{Description: "The http or https URL to GET the configuration from.", Required: true}
	to := model.Arg{Description: "The http or https URL to PUT the configuration to.", Required: true}
	step := func(name string, args map[string]model.Arg, parts ...stages) driver.Step {
		priority := driver.OnRequest(lifecycle.CleanWork, lifecycle.DeployWork)
		return driver.Step{Name: name, Priority: priority, Args: args, Check: checkLocations, Script: script(parts...)}
	}
	return []driver.Step{
		step("export_configuration", map[string]model.Arg{exportTo: to}, d.export),
		step("import_configuration", map[string]model.Arg{importFrom: from}, d.importMold),
		step("import_export_configuration", map[string]model.Arg{importFrom: from, exportTo: to}, d.importMold, d.export),
	}
}

func checkLocations(args model.Object) error {
	for _, name := range []string{importFrom, exportTo} {
		u, err := url.Parse(args.Text(name))
		if args.Has(name) && (err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "") {
			return model.Invalid.Errorf("%s must be an http or https URL", name)
		}
	}
	return nil
}

// managerAction calls an OEM action on everything that the iDRAC configures.
// Its key may start with a schema's name and version.
func managerAction(c redfish.Client, name string, body map[string]any) (redfish.Reply, error) {
	var manager struct{ Actions struct{ Oem model.Object } }
	if _, err := c.Manager(&manager); err != nil {
		return redfish.Reply{}, err
	}
	body["ShareParameters"] = map[string][]string{"Target": {"ALL"}}
	for key := range manager.Actions.Oem.Fields() {
		if strings.HasSuffix(key, "#OemManager."+name) {
			return c.Post(manager.Actions.Oem.Object(key).Text("target"), body)
		}
	}
	return redfish.Reply{}, model.Unsupported.Errorf("the BMC does not offer OemManager.%s; it may be no iDRAC", name)
}

func (d *Driver) importMold(ctx context.Context, s *driver.Script) {
	var data model.Object
	s.Do("fetch the configuration", &data, func() (err error) {
		data, err = d.molds.load(ctx, s.Args.Text(importFrom))
		return err
	})
	task := d.Start(ctx, s, "import", redfish.Job{Send: func(c redfish.Client) (redfish.Reply, error) {
		return managerAction(c, "ImportSystemConfiguration", map[string]any{"ImportBuffer": data.JSON(), "ShutdownType": "NoReboot"})
	}})
	task.When = redfish.OnReset
	task = d.Settle(ctx, s, "import", "importing the configuration", task)[0]
	switch {
	case task.Err() != nil:
		s.Fail(task.Err())
	case task.State == "" || task.Gone:
		s.Fail(model.DeviceFailed.Errorf("the iDRAC does not show the import's task, so its result is unknown"))
	case task.Trouble != "" || strings.Contains(task.IDs, "SYS055"):
		s.Fail(model.DeviceFailed.Errorf("the import finished with errors: %s %s", task.Trouble, task.Said))
	}
}

func (d *Driver) export(ctx context.Context, s *driver.Script) {
	task := d.Start(ctx, s, "export", redfish.Job{Shown: redfish.Harmless, Send: func(c redfish.Client) (redfish.Reply, error) {
		return managerAction(c, "ExportSystemConfiguration", map[string]any{
			"ExportFormat": "JSON", "ExportUse": "Clone", "IncludeInExport": "IncludeReadOnly,IncludePasswordHashValues",
		})
	}})
	var result struct {
		Data    model.Object
		Failure string
		Task    redfish.Task
	}
	result.Task = task
	d.Await(ctx, s, "await the export", &result, "the BMC to finish exporting the configuration", 0, func(c redfish.Client) (bool, error) {
		// The finished task answers with the configuration in place of itself.
		for _, link := range []redfish.Link{result.Task.Monitor, result.Task.Resource} {
			answer, err := c.Send(http.MethodGet, string(link), nil)
			if err == nil && bytes.Contains(answer.Body, []byte(`"SystemConfiguration"`)) {
				if result.Data, err = withoutAddress(answer.Body); err != nil {
					result.Failure = err.Error()
				}
				return true, nil
			}
		}
		// A task that has just ended well gets one more look.
		task := &result.Task
		wasOver := task.Ended()
		err := c.Poll(task)
		if result.Failure = ""; task.Err() != nil {
			result.Failure = task.Err().Error()
		} else if wasOver {
			result.Failure = "the iDRAC gave no configuration"
		}
		return result.Failure != "", cmp.Or(err, task.Stalled())
	})
	if result.Failure != "" {
		s.Fail(model.DeviceFailed.Errorf("%s", result.Failure))
	}
	s.Do("store the configuration", nil, func() error { return d.molds.save(ctx, s.Args.Text(exportTo), result.Data) })
}
