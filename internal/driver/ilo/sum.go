package ilo

import (
	"context"
	"net/url"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// sumSteps present a Service Pack to HPE's Smart Update Manager, which a
// hardware manager in the ramdisk runs under the same step name.
func (d *Driver) sumSteps() (steps []driver.Step) {
	for _, one := range []struct {
		name string
		work lifecycle.Work
	}{{"update_firmware_sum", lifecycle.CleanWork}, {"flash_firmware_sum", lifecycle.DeployWork}} {
		steps = append(steps, driver.Step{
			Name: one.name, Priority: driver.OnRequest(one.work), NeedsRamdisk: true, AlsoInBand: true, Check: checkServicePack, Script: d.runSUM,
			Args: map[string]model.Arg{
				"url":        {Description: "The http or https URL of the Service Pack's ISO, which the iLO must reach.", Required: true},
				"checksum":   {Description: "The ISO's MD5 digest, which the agent checks.", Required: true},
				"components": {Description: "The file names of the packages to apply. Default: all."},
			},
		})
	}
	return steps
}

func checkServicePack(args model.Object) error {
	var given struct{ Components []string }
	_, badSum := driver.ParseChecksum(args.Text("checksum"))
	switch address, err := url.Parse(args.Text("url")); {
	case err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Host == "":
		return model.Invalid.Errorf("url must be an http or https URL")
	case badSum != nil:
		return badSum
	case args.Decode(&given) != nil || slices.ContainsFunc(given.Components, func(name string) bool { return !isPackage(name) || unsafeInName.MatchString(name) }):
		return model.Invalid.Errorf("components must be a list of plain file names that end in %s", model.Join(packageSuffixes))
	}
	return nil
}

// runSUM may eject the agent's own ISO, since the ramdisk runs from memory.
func (d *Driver) runSUM(ctx context.Context, s *driver.Script) error {
	eject := func() error { return d.EjectMedia(ctx, s.Target, driver.MediaCDROM) }
	s.Do("empty the drive", nil, eject)
	s.Do("insert the Service Pack", nil, func() error { return d.InsertMedia(ctx, s.Target, driver.MediaCDROM, s.Args.Text("url")) })
	s.InAgent("run SUM")
	d.AwaitSteady(ctx, s, "wait for the iLO", nil)
	s.Do("eject the Service Pack", nil, eject)
	return nil
}
