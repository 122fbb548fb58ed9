package redfish

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const componentBMC = "bmc"

// Steps implements driver.Stepper. A service need not take the instance down
// for the ramdisk, since a BMC's own update needs no reboot.
func (p firmwarePart) Steps() []driver.Step {
	update := driver.Step{
		Name: "update", Priority: driver.OnRequest(clean, deploy), NeedsRamdisk: true, Reboots: true,
		Script: p.d.updateFirmware(parseComponents), Check: Checks(parseComponents),
		Args: map[string]model.Arg{"settings": {
			Description: "A list of objects with component (bmc, bios or nic:<id>), url, and optionally wait (seconds).", Required: true,
		}},
	}
	inService := update
	inService.Priority, inService.NeedsRamdisk = driver.OnRequest(service), false
	return []driver.Step{update, inService}
}

func (d *Driver) updateFirmware(parse func(model.Object) ([]image, error)) func(context.Context, *driver.Script) error {
	return func(ctx context.Context, s *driver.Script) error {
		images, err := parse(s.Args)
		s.Fail(err)
		d.Read(ctx, s, "find the update service", nil, func(c Client) error {
			_, err := c.updateService()
			return err
		})
		// Nothing is flashed until every image has been found to be whole.
		for i := range images {
			s.Do(fmt.Sprint("fetch image ", i+1), &images[i].url, func() error { return d.offer(ctx, s, &images[i]) })
		}
		for i, image := range images {
			name := fmt.Sprint("image ", i+1)
			failure := d.flash(ctx, s, name, image)
			if image.published != "" {
				s.Do(name+": withdraw", nil, func() error { return d.options.Publisher.Withdraw(ctx, s.Target.UUID, image.published) })
			}
			s.Fail(failure)
		}
		return nil
	}
}

// offer checks an image, and gives it the URL at which the BMC will find it.
func (d *Driver) offer(ctx context.Context, s *driver.Script, image *image) (err error) {
	switch {
	case image.published != "" && d.options.Publisher == nil:
		return model.Unsupported.Errorf("this server does not serve files to BMCs")
	case image.published != "":
		image.url, err = d.options.Publisher.Publish(ctx, s.Target.UUID, image.published, func(w io.Writer) error {
			return s.Fetch(ctx, image.url, image.checksum, w)
		})
	case image.checksum != "":
		err = s.Fetch(ctx, image.url, image.checksum, io.Discard)
	}
	return err
}

// flash applies one image. It returns the failure of a job that has ended.
func (d *Driver) flash(ctx context.Context, s *driver.Script, name string, image image) error {
	var before map[string]string
	d.Read(ctx, s, name+": read the versions", &before, func(c Client) (err error) {
		before, err = c.versions(image.component)
		return err
	})
	changed := func(c Client) (bool, error) {
		now, err := c.versions(image.component)
		return slices.ContainsFunc(slices.Collect(maps.Keys(now)), func(part string) bool {
			return before[part] != "" && now[part] != "" && now[part] != before[part]
		}), err
	}
	task := d.Start(ctx, s, name+": send", Job{
		Send: func(c Client) (Reply, error) { return c.simpleUpdate(image.url) },
		Shown: func(c Client) (bool, error) {
			// Some BMCs forget a task at once, so its absence proves nothing.
			if done, err := changed(c); done || err != nil {
				return done, err
			}
			return false, driver.ErrCannotTell
		},
	})
	needsReboot := image.component != componentBMC
	what, limit := "the BMC to finish the firmware update", d.options.FirmwareTimeout
	d.Await(ctx, s, name+": await the task", &task, what, limit, func(c Client) (bool, error) {
		return c.pollUntil(&task, func(t Task) bool { return t.Ended() || (needsReboot && t.staged(d.options.RebootDelay)) })
	})
	if task.Err() != nil {
		return task.Err()
	}
	if task.Gone || task.Monitor+task.Resource == "" {
		// The work may go on unseen, or under another task.
		s.Sleep(name+": let it finish", d.options.RebootDelay)
		d.Await(ctx, s, name+": await other tasks", nil, what, limit, func(c Client) (bool, error) {
			tasks, err := c.c.updates()
			return !slices.ContainsFunc(tasks, func(t taskResource) bool { return t.TaskState == "Running" }), err
		})
	}
	if image.wait > 0 {
		s.Sleep(name+": wait", image.wait)
	}
	d.AwaitSteady(ctx, s, name+": await the BMC", nil)
	if needsReboot {
		s.Reboot(name + ": reboot")
		if !task.Ended() {
			d.Await(ctx, s, name+": await the staged task", &task, what, limit, func(c Client) (bool, error) {
				return c.pollUntil(&task, Task.Ended)
			})
		}
		d.AwaitPOST(ctx, s, name+": await POST")
	}
	isNew := task.Err() == nil && d.awaitVersion(ctx, s, name, changed)
	d.refresh(ctx, s, name+": cache the versions", "its firmware", s.RefreshFirmware)
	switch {
	case isNew || task.Err() != nil:
		return task.Err()
	case task.Gone || task.State == "":
		return model.DeviceFailed.Errorf("the BMC gave no result for %s of the firmware, and shows no new version", name)
	}
	s.Do(name+": note", nil, func() error {
		s.Note("The BMC reports " + name + " of the firmware as applied, but no version has changed")
		return nil
	})
	return nil
}

// awaitVersion gives a BMC the reboot delay to show a new version.
func (d *Driver) awaitVersion(ctx context.Context, s *driver.Script, name string, changed func(Client) (bool, error)) bool {
	var seen struct {
		Since time.Time
		New   bool
	}
	limit := d.options.RebootDelay + d.options.RestartTimeout
	d.Await(ctx, s, name+": compare", &seen, "the BMC to show a new firmware version", limit, func(c Client) (_ bool, err error) {
		seen.Since = cmp.Or(seen.Since, model.Now())
		seen.New, err = changed(c)
		return seen.New || time.Since(seen.Since) > d.options.RebootDelay, err
	})
	return seen.New
}

type updateService struct {
	ServiceEnabled    *bool
	FirmwareInventory Link
	Actions           struct {
		Update struct {
			Target    string
			Protocols []string `json:"TransferProtocol@Redfish.AllowableValues"`
		} `json:"#UpdateService.SimpleUpdate"`
	}
}

func (c Client) updateService() (service updateService, err error) {
	var root struct{ UpdateService Link }
	if err = c.Root(&root); err == nil {
		err = c.GetOptional(root.UpdateService, &service)
	}
	if err == nil && (service.Actions.Update.Target == "" || (service.ServiceEnabled != nil && !*service.ServiceEnabled)) {
		err = model.Unsupported.Errorf("the BMC cannot update firmware: it does not offer the action UpdateService.SimpleUpdate")
	}
	return service, err
}

func (c Client) simpleUpdate(location string) (Reply, error) {
	service, err := c.updateService()
	if err != nil {
		return Reply{}, err
	}
	body := struct {
		ImageURI         string
		TransferProtocol string   `json:",omitempty"`
		Targets          []string `json:",omitempty"`
	}{ImageURI: location}
	// Some BMCs want the protocol though the URL names it.
	if u, err := url.Parse(location); err == nil {
		if allowed, protocol := service.Actions.Update.Protocols, strings.ToUpper(u.Scheme); len(allowed) == 0 || slices.Contains(allowed, protocol) {
			body.TransferProtocol = protocol
		}
	}
	// With no target, a BMC of several systems would flash other people's too.
	if systems, err := c.c.members(c.c.service.Systems); err != nil {
		return Reply{}, err
	} else if len(systems) > 1 {
		body.Targets = []string{c.c.systemID}
	}
	return c.Post(service.Actions.Update.Target, body)
}

// versions reads what an update of a component could change: if it is not
// known, the BMC's whole inventory.
func (c Client) versions(component string) (map[string]string, error) {
	found, err := c.c.firmware()
	if err != nil {
		return nil, err
	}
	versions := map[string]string{}
	kind, _, _ := strings.Cut(component, ":")
	for _, f := range found {
		// Adapters of one model take an image together.
		if strings.HasPrefix(f.Component, kind) {
			versions[f.Component] = f.Version
		}
	}
	if kind == componentBMC || kind == "bios" {
		return versions, nil
	}
	service, err := c.updateService()
	if err != nil {
		return nil, err
	}
	type entry struct {
		ID      string `json:"Id"`
		Version string
	}
	inventory, err := Each[entry](c, service.FirmwareInventory)
	for _, e := range inventory {
		// iDRAC names an entry State-Number-Version__Device, and keeps old ones.
		if state, device, isDell := strings.Cut(e.ID, "__"); !isDell {
			versions["inventory "+label(e.ID)] = label(e.Version)
		} else if strings.HasPrefix(state, "Installed") {
			versions["inventory "+label(device)] = label(e.Version)
		}
	}
	return versions, err
}
