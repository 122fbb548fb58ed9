package fleet

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/GehirnInc/crypt/sha512_crypt"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// maxPassword bounds the work of hashing, which grows with its square.
const maxPassword = 256

// Order is a provision request as a client makes it.
type Order struct {
	Verb                                  lifecycle.Verb
	CleanSteps, DeploySteps, ServiceSteps []model.Step
	Runbook                               string
	DisableRamdisk                        *bool
	RescuePassword                        *string
	// ConfigDrive is a JSON object or string, or nil to keep the stored one.
	ConfigDrive json.RawMessage
	// Digest, unless it is empty, is that of the plan which the client confirms.
	Digest string
	// Image, unless it is nil, has a dry run go by it, in place of the one in instance_info.
	Image *ImageChoice
	// Seen, unless it is nil, is the node as the caller has just read it.
	Seen *model.Node
	// Permit, unless it is nil, refuses an order that the caller may not give.
	Permit func(Resolved) error
}

// Resolved is an order with the very records that it will be carried out by.
type Resolved struct {
	flow.Resolution
	Node *model.Node
	// Runbook is the one that the order names, or nil.
	Runbook *model.Runbook
	// Image is the one of the library that a deploy writes, or nil.
	Image *model.Image
}

func (o Order) steps() []model.Step {
	return slices.Concat(o.CleanSteps, o.DeploySteps, o.ServiceSteps)
}

// check looks at the order alone.
func (o Order) check() error {
	verb := o.Verb.Canonical()
	if !slices.Contains(lifecycle.Verbs(), verb) {
		var names []string
		for _, v := range lifecycle.Verbs() {
			names = append(names, string(v))
		}
		return model.Invalid.Errorf("The requested action %q could not be understood. The actions are: %s.%s",
			model.Shorten(string(verb), 80), model.Join(names), model.Suggest(string(verb), names))
	}
	deploys, runsSteps := []lifecycle.Verb{lifecycle.Deploy, lifecycle.Rebuild}, []lifecycle.Verb{lifecycle.Clean, lifecycle.Service}
	for _, part := range []struct {
		name  string
		given bool
		verbs []lifecycle.Verb
	}{
		{"clean_steps", len(o.CleanSteps) > 0, runsSteps[:1]},
		{"service_steps", len(o.ServiceSteps) > 0, runsSteps[1:]},
		{"deploy_steps", len(o.DeploySteps) > 0, deploys},
		{"configdrive", o.ConfigDrive != nil, deploys},
		{"runbook", o.Runbook != "", runsSteps},
		{"disable_ramdisk", o.DisableRamdisk != nil && *o.DisableRamdisk, runsSteps},
		{"rescue_password", o.RescuePassword != nil, []lifecycle.Verb{lifecycle.StartRescue}},
	} {
		if part.given && !slices.Contains(part.verbs, verb) {
			return model.Invalid.Errorf("%q is only valid with the target %s.", part.name, model.Join(part.verbs))
		}
	}
	switch steps := o.steps(); {
	case o.Runbook != "" && len(steps) > 0:
		return model.Invalid.Errorf("Give either a runbook or steps, not both.")
	case len(steps) > 0:
		return checkSteps(steps)
	case slices.Contains(runsSteps, verb) && o.Runbook == "":
		return model.Invalid.Errorf(`The target %s needs "%[1]s_steps" or "runbook".`, verb)
	case verb == lifecycle.StartRescue && (o.RescuePassword == nil || strings.TrimSpace(*o.RescuePassword) == "" || len(*o.RescuePassword) > maxPassword):
		return model.Invalid.Errorf(`The target rescue needs a "rescue_password" of 1 to %d bytes.`, maxPassword)
	}
	return nil
}

// request takes its steps from the order, or from its runbook if that is not nil.
func (o Order) request(n *model.Node, runbook *model.Runbook) (request model.Request, err error) {
	request.Steps = o.steps()
	for i := range request.Steps {
		request.Steps[i].Source = "request"
	}
	if runbook != nil {
		if err := flow.UseRunbook(n, runbook, true, &request); err != nil {
			return request, err
		}
	}
	if o.DisableRamdisk != nil {
		request.DisableRamdisk = request.DisableRamdisk || *o.DisableRamdisk
	}
	if o.RescuePassword != nil {
		request.RescueHash, err = sha512_crypt.New().Generate([]byte(*o.RescuePassword), nil)
	}
	return request, err
}

// ImageChoice is an image_source with its image_checksum.
type ImageChoice struct {
	Source   string `json:"source"`
	Checksum string `json:"checksum,omitempty"`
}

// applyTo changes a snapshot of a node as a patch would.
func (i ImageChoice) applyTo(n *model.Node) error {
	info := n.InstanceInfo.Without("image_checksum", "image_os_hash_algo", "image_os_hash_value").With("image_source", i.Source)
	if i.Checksum != "" {
		info = info.With("image_checksum", i.Checksum)
	}
	for _, err := range model.Misdirected("instance_info", n.InstanceInfo, info) {
		return err
	}
	n.InstanceInfo = info
	return nil
}
