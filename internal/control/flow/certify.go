package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/agentclient"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/attest"
	"github.com/ingot-metal/ingot/internal/store"
)

// An agent's report is bounded, so that its certificate, even indented, is within what a reader takes.
const (
	maxEraseReport = 1 << 20
	maxErasedDisks = 4096
)

// eraseDepth orders the agent's steps by how much they erase. It is 0 for a step that erases nothing.
func eraseDepth(step model.Step) int {
	if !step.InBand {
		return 0
	}
	return 1 + slices.Index([]string{proto.StepEraseMetadata, proto.StepEraseExpress, proto.StepErase}, step.Name)
}

// decidingErase returns the place of the step that says most about what a plan
// leaves on the disks: the last of those that erase the most.
func decidingErase(plan []model.Step) int {
	deciding := 0
	for i, step := range plan {
		if eraseDepth(step) >= eraseDepth(plan[deciding]) {
			deciding = i
		}
	}
	return deciding
}

// certify is called once for each in-band step that has ended, well or not. An
// operation gets one certificate: that of its deciding erase, or of an earlier
// one that ends it by failing. It is written by the commit that moves past the
// step, so a crash can neither lose nor repeat it.
func (j *job) certify(ctx context.Context, step model.Step, command proto.Command, expected expectedMachine) error {
	if eraseDepth(step) == 0 || command.Status == proto.VersionMismatch {
		return nil
	}
	report, unfit := eraseReport(command, string(j.Op.Work)+"_result")
	failure := errors.Join(agentclient.Failure(command), unfit)
	if report != nil {
		inspected, err := j.inspectedDisks(ctx)
		if err != nil {
			return err
		}
		if err := checkIdentity(report, expected, inspected, failure == nil); err != nil {
			return err
		}
	}
	c := j.draftCertificate(step, report, expected)
	if failure != nil {
		c.Error = model.Shorten(model.Redact(failure.Error(), step.Args.Secrets()...), model.MaxMessage)
	}
	c.Judge()

	deciding := decidingErase(j.Op.Plan)
	if j.Op.Cursor == deciding || (j.Op.Cursor < deciding && c.Outcome == attest.Failed) {
		j.Write(func(tx *store.Tx, n *model.Node) error { return issue(tx, n, c) })
		j.Record(model.Event{Text: fmt.Sprintf("Erase certificate %s: %s", c.UUID, c.Summary)})
	}
	switch {
	case failure != nil:
		return unfit // The caller reports the command's own failure.
	case report == nil:
		return nil
	case c.Outcome == attest.Failed, step.Name == proto.StepErase && j.Op.Cursor == deciding:
		return j.checkNoDataLeft(report, &c)
	}
	return nil
}

// draftCertificate takes a nil report from an agent that gives none.
func (j *job) draftCertificate(step model.Step, report *proto.EraseReport, expected expectedMachine) attest.Certificate {
	session := j.Node.Agent
	c := attest.Certificate{
		UUID: uuid.NewString(), IssuedAt: model.Now(), Step: step.Name, Node: attest.Node{UUID: j.Node.UUID, Name: j.Node.Name},
		Agent: model.Shorten(session.Version, 255), AgentRecognisedBy: string(model.AsFirstCaller),
	}
	if session.Proven() {
		c.AgentRecognisedBy = string(session.Recognition)
	}
	if report == nil {
		return c
	}
	c.Node.Serial, c.Node.SerialConfirmedBy, c.Unseen = report.Machine, expected.Source, report.Unseen
	for _, d := range report.Disks {
		c.Disks = append(c.Disks, attest.Disk{
			Name: d.Name, Serial: d.Serial, Model: d.Model, WWN: d.WWN, Size: d.Size, Transport: d.Transport, Medium: d.Medium,
			OtherPaths: d.OtherPaths, RAIDVolume: d.RAIDVolume,
			Status: string(d.Status), Reason: d.Reason, Method: string(d.Method), Fallbacks: d.Fallbacks,
			RandomPasses: d.RandomPasses, Zeroized: d.Zeroized, StartedAt: d.StartedAt, FinishedAt: d.FinishedAt,
			Verification: d.Verification, Samples: d.Samples,
		})
	}
	return c
}

// eraseReport returns nil for an agent that gives none, as ironic-python-agent does not.
func eraseReport(command proto.Command, member string) (*proto.EraseReport, error) {
	var reply model.Object
	_ = reply.UnmarshalJSON(command.Result) // What is not an object holds no report either.
	result := reply.Object(member)
	if !result.Has("erase_report") {
		return nil, nil
	}
	var report proto.EraseReport
	switch {
	case len(result) > maxEraseReport, json.Unmarshal([]byte(result), &report) != nil, len(report.Disks) > maxErasedDisks:
		return nil, model.DeviceFailed.Errorf("the agent's report of the erase is malformed, or has more than %d MiB or %d disks", maxEraseReport>>20, maxErasedDisks)
	case report.Version != proto.EraseReportVersion:
		return nil, model.DeviceFailed.Errorf("the agent's report of the erase has the version %d, which this server cannot read", report.Version)
	case len(report.Disks) == 0 && command.Status == proto.Succeeded:
		return nil, model.DeviceFailed.Errorf("the agent says that the step succeeded, but its report lists no disk")
	}
	return &report, nil
}

func issue(tx *store.Tx, n *model.Node, c attest.Certificate) error {
	if err := checkUncontested(n); err != nil {
		return err
	}
	// A commit whose answer was lost is sent again.
	if _, err := store.Certificates.Get(tx.Reader, c.UUID); !errors.Is(err, model.NotFound) {
		return err
	}
	key, err := tx.SigningKey()
	if err != nil {
		return err
	}
	document, err := attest.Sign(c, key)
	if err != nil {
		return model.DeviceFailed.Errorf("the agent's report of the erase cannot be signed: %w", err)
	}
	serials := []string{""}
	for _, d := range c.Disks {
		serials = append(serials, model.Shorten(d.Serial, 255))
	}
	return store.Certificates.Insert(tx, &model.Certificate{
		Record: model.Record{UUID: c.UUID}, NodeUUID: n.UUID, NodeName: c.Node.Name, Owner: n.Owner, Lessee: n.Lessee,
		Step: c.Step, Outcome: string(c.Outcome), Class: string(c.Class), Summary: c.Summary,
		Serials: strings.Join(serials, "\n") + "\n", Document: model.Object(document),
	})
}
