package cli

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/attest"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	eraseStep = "erase_devices"
	// maxMoves ends a tug of war with someone else who drives the node.
	maxMoves = 50
	// maxRetiring stays under the server's default limit on cleanings.
	maxRetiring = 32
)

// retiring holds the flags of retire.
type retiring struct {
	targets
	waiting                waiting
	reason, class, saveDir string
	key                    ed25519.PublicKey
}

func (a *app) nodeRetire() *cobra.Command {
	r := &retiring{
		targets: targets{harm: "end any workload on, and erase every disk of,", alwaysAsk: true},
		waiting: waiting{wait: true, atOnce: maxRetiring},
	}
	command := a.nodesCommand("retire NODE...", "Take nodes from any state to retired and erased, with a certificate",
		`ingot node retire web1 --retired-reason "end of lease" --save certificates
ingot node retire --select extra.rack=4 --require purge --dry-run`, &r.targets, r.run)
	flags := command.Flags()
	flags.StringVar(&r.reason, "retired-reason", "", "the `REASON`, for others to read")
	flags.StringVar(&r.class, "require", string(attest.Clear), "fail unless every disk reached this `CLASS`: clear or purge")
	flags.StringVar(&r.saveDir, "save", "", "write each signed certificate into this `FOLDER`")
	flags.Var(&r.waiting.timeout, "timeout", "wait at most this long, such as 90 (seconds) or 12h")
	return command
}

func (r *retiring) run(ctx context.Context, s *session) error {
	if class := attest.Class(r.class); class != attest.Clear && class != attest.Purge {
		return usagef("--require takes clear or purge")
	}
	published, err := s.api.CertificateKey(ctx)
	if err == nil {
		r.key, err = attest.ParseKey([]byte(published.PEM))
	}
	if err != nil {
		return fmt.Errorf("cannot get the key of the server's erase certificates: %w", err)
	}
	b, err := r.choose(ctx, s)
	if err != nil {
		return err
	}
	b.each(maxRequests, func(o *outcome) error { return r.check(ctx, s, o) })
	if r.dryRun {
		return b.report(s.printer)
	}
	if r.saveDir != "" {
		if err := os.MkdirAll(r.saveDir, 0o755); err != nil {
			return usagef("--save: %w", err)
		}
	}
	r.waiting.leftBehind = "the step under way goes on, but the node is not known to be erased; retire it again"
	r.waiting.follow(ctx, s, b, func(ctx context.Context, o *outcome) (*client.Node, string, error) {
		node, issued, err := r.erase(ctx, s, o)
		if err != nil {
			return node, "", err
		}
		result, err := r.judge(ctx, s, o, issued)
		return node, result, err
	})
	return b.report(s.printer)
}

// check refuses, before anything is changed, a node that could not be erased.
func (r *retiring) check(ctx context.Context, s *session, o *outcome) error {
	node, err := s.api.GetNode(ctx, o.ident)
	if err != nil {
		return err
	}
	if o.seen == nil {
		o.see(node)
	}
	switch {
	case node.Protected:
		return errors.New("the node is protected; nothing was changed")
	case node.Maintenance && node.Fault != string(model.CleanFailure):
		return errors.New("the node is in maintenance; nothing was changed")
	}
	var offered wire.OfferedSteps
	if err := s.api.Do(ctx, http.MethodGet, explainPath(o.ident, "steps"), nil, &offered); err != nil {
		return err
	}
	// A note says that the agent has steps that are not known yet.
	if len(offered.Notes) == 0 && !slices.ContainsFunc(offered.Clean, func(step wire.Step) bool { return step.Name() == "deploy."+eraseStep }) {
		return fmt.Errorf("its deploy interface %s cannot erase disks; nothing was changed", node.DeployInterface)
	}
	var moves []string
	for state := node.ProvisionState; state != lifecycle.Manageable && len(moves) < maxMoves; {
		verb := wayOut(state)
		if verb == "" {
			moves = append(moves, "wait until it can be stopped")
			break
		}
		transition, _ := lifecycle.Lookup(state, verb)
		if moves, state = append(moves, verbName(verb)), transition.To; verb == lifecycle.Undeploy {
			break
		}
	}
	o.Result = fmt.Sprintf("would be marked retired, and from %s: %s", node.ProvisionState, strings.Join(append(moves, "erase every disk"), ", "))
	return nil
}

// wayOut returns the verb that takes a node towards manageable, or "" if it can only be waited for.
func wayOut(state lifecycle.State) lifecycle.Verb {
	for _, verb := range []lifecycle.Verb{lifecycle.Manage, lifecycle.Undeploy, lifecycle.Abort} {
		if _, ok := lifecycle.Lookup(state, verb); ok {
			return verb
		}
	}
	return ""
}

func verbName(verb lifecycle.Verb) string {
	if verb == lifecycle.Undeploy {
		return "undeploy"
	}
	return string(verb)
}

// erase drives the node to manageable and has its disks erased. It returns the
// certificates of the last work, since older ones say nothing of later data.
func (r *retiring) erase(ctx context.Context, s *session, o *outcome) (node *client.Node, issued []client.CertificateEntry, err error) {
	watch := s.watcher(ctx, o.Target)
	// A node may wait hours for its turn, and be given to a new tenant meanwhile.
	last := o.seen
	for range maxMoves {
		if node, err = s.api.GetNode(ctx, o.ident); err != nil {
			return nil, nil, err
		}
		if isNewDeployment(last, node) {
			return node, nil, fmt.Errorf("the node was deployed or changed meanwhile, and is in %q; its workload was left alone", node.ProvisionState)
		}
		last = node
		if node, err = r.mark(ctx, s, node); err != nil {
			return node, nil, err
		}
		if !sameSituation(last, node) {
			continue
		}
		state := node.ProvisionState
		request := client.ProvisionRequest{Target: wayOut(state)}
		switch {
		case state == lifecycle.Manageable && slices.ContainsFunc(issued, func(e client.CertificateEntry) bool { return e.Step == eraseStep }):
			return node, issued, nil // The undeploy's own cleaning has done it.
		case state == lifecycle.Manageable:
			request = client.ProvisionRequest{Target: lifecycle.Clean, CleanSteps: []client.Step{{Interface: "deploy", Step: eraseStep}}}
		case request.Target == "":
			issued = nil
			if node, err = s.api.Wait(ctx, o.ident, func(n *client.Node) bool { watch(n); return n.ProvisionState != state }); err != nil {
				return node, nil, err
			}
			last = followed(last, node)
			continue
		}
		s.note("%s: %s, from %s", o.Target, verbName(request.Target), state)
		node, issued, err = r.move(ctx, s, node, request, watch)
		last = followed(last, node)
		_, refused := errors.AsType[*client.Error](err)
		_, failed := errors.AsType[*client.Failure](err)
		switch {
		case errors.Is(err, errMovedOn), refused && node.ProvisionState != state, failed && request.Target == lifecycle.Abort:
			// The work had moved on by itself.
		case err != nil, request.Target == lifecycle.Clean:
			return node, issued, err
		}
	}
	return node, nil, errors.New("the node keeps changing state; is something else driving it?")
}

var errMovedOn = errors.New("the node has moved on")

// send makes a request that holds only for the node as it was read.
func (r *retiring) send(ctx context.Context, s *session, node *client.Node, request client.ProvisionRequest) error {
	plan, err := s.api.Plan(ctx, node.UUID, request)
	if err != nil {
		return err
	}
	// The digest guards the time from the plan on, and this reading the time before.
	now, err := s.api.GetNode(ctx, node.UUID)
	if err != nil {
		return err
	}
	if !sameSituation(node, now) {
		return errMovedOn
	}
	return s.api.RunPlan(ctx, node.UUID, request, plan.Digest)
}

// mark retires the node as early as it can, so that nobody is given it meanwhile.
// It ends the maintenance that a failed or aborted step has caused.
func (r *retiring) mark(ctx context.Context, s *session, node *client.Node) (*client.Node, error) {
	ident := node.UUID
	if node.Maintenance && node.Fault != "" && node.Fault != string(model.PowerFailure) {
		if err := s.api.UnsetMaintenance(ctx, ident); err != nil {
			return node, err
		}
	}
	var patch []client.PatchOp
	if !node.Retired {
		patch = append(patch, client.Set(true, "retired"))
	}
	if r.reason != "" && r.reason != node.RetiredReason {
		patch = append(patch, client.Set(r.reason, "retired_reason"))
	}
	if len(patch) == 0 || node.ProvisionState == lifecycle.Available {
		return node, nil
	}
	marked, err := s.api.PatchNode(ctx, ident, patch...)
	if err == nil {
		return marked, nil
	}
	// It may have become available just now.
	if now, _ := s.api.GetNode(ctx, ident); now != nil && now.ProvisionState == lifecycle.Available {
		return now, nil
	}
	return node, err
}

// move sends a request, waits for its end and returns the certificates that it brought.
func (r *retiring) move(ctx context.Context, s *session, node *client.Node, request client.ProvisionRequest, watch func(*client.Node),
) (*client.Node, []client.CertificateEntry, error) {
	filter := url.Values{"node": {node.UUID}}
	older, err := s.api.ListCertificates(ctx, filter)
	if err != nil {
		return node, nil, err
	}
	if err := r.send(ctx, s, node, request); err != nil {
		if now, _ := s.api.GetNode(ctx, node.UUID); now != nil {
			node = now
		}
		return node, nil, err
	}
	ended, err := s.api.FollowProvision(ctx, node.UUID, request.Target, watch)
	if ended != nil {
		node = ended
	}
	if err != nil || (request.Target != lifecycle.Clean && request.Target != lifecycle.Undeploy) {
		return node, nil, err
	}
	all, err := s.api.ListCertificates(ctx, filter)
	return node, slices.DeleteFunc(all, func(e client.CertificateEntry) bool {
		return slices.ContainsFunc(older, func(old client.CertificateEntry) bool { return old.UUID == e.UUID })
	}), err
}

// judge believes only a signed certificate.
func (r *retiring) judge(ctx context.Context, s *session, o *outcome, issued []client.CertificateEntry) (string, error) {
	issued = slices.DeleteFunc(issued, func(e client.CertificateEntry) bool { return e.Step != eraseStep })
	if len(issued) == 0 {
		return "", errors.New("retired, but NOT erased: the cleaning brought no certificate of an erase")
	}
	o.Certificate = issued[len(issued)-1].UUID
	file, err := s.api.GetCertificate(ctx, o.Certificate)
	if err != nil {
		return "", err
	}
	c, err := attest.Verify(file, r.key)
	if err != nil {
		return "", fmt.Errorf("certificate %s: %w", o.Certificate, err)
	}
	uuid, valid := model.ParseUUID(c.UUID)
	if !valid || c.UUID != o.Certificate || c.Node.UUID != o.ident {
		return "", fmt.Errorf("certificate %s is not the one of this erase", o.Certificate)
	}
	if !c.Meets(attest.Class(r.class)) {
		return "", fmt.Errorf("retired, but NOT shown to be erased to the class %s: certificate %s is %s: %s", r.class, uuid, c.Outcome, c.Summary)
	}
	if r.saveDir != "" {
		if err := os.WriteFile(filepath.Join(r.saveDir, uuid+".json"), file, 0o644); err != nil {
			return "", fmt.Errorf("erased, but certificate %s was not saved: %w", uuid, err)
		}
	}
	return fmt.Sprintf("retired and erased (%s); certificate %s", c.Class, uuid), nil
}
