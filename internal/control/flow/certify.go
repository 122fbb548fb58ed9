package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

var errMalformedReport = model.DeviceFailed.Errorf("the agent's report of the erase is malformed, or has more than %d MiB or %d disks", maxEraseReport>>20, maxErasedDisks)

// erasure returns how much of the node's own disks a step erases.
func erasure(step model.Step) proto.Erasure {
	switch {
	case step.OnChildren:
		return proto.NoErasure
	case step.Erases == "" && step.InBand:
		return proto.ImpliedErasure(step.Name)
	}
	return proto.Erasure(step.Erases)
}

// certifiedErasure leaves out an erase by the BMC, of which no agent reports.
func certifiedErasure(step model.Step) proto.Erasure {
	if !step.InBand {
		return proto.NoErasure
	}
	return erasure(step)
}

// decidingErase returns the place of the step that says most about what a plan
// leaves on the disks: the last of those that erase the most.
func decidingErase(plan []model.Step) int {
	deciding := 0
	for i, step := range plan {
		if certifiedErasure(step).Rank() >= certifiedErasure(plan[deciding]).Rank() {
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
	if certifiedErasure(step) == proto.NoErasure || command.Status == proto.VersionMismatch {
		return nil
	}
	report, reportErr := eraseReport(command, string(j.Op.Work)+"_result")
	promised := step.Erases != "" && command.Status == proto.Succeeded
	if promised && report == nil && reportErr == nil {
		reportErr = model.DeviceFailed.Errorf("the step declares that it erases, but the agent gives no report of the disks")
	}
	failure := errors.Join(agentclient.Failure(command), reportErr)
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
		return reportErr // The caller reports the command's own failure.
	case report == nil:
		return nil
	case c.Outcome == attest.Failed, erasure(step) == proto.ErasesAll && j.Op.Cursor == deciding:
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
	if id := j.Op.Request.RetirementID; id != "" && certifiesRetirement(step) {
		c.UUID = id
	}
	if session.Proven() {
		c.AgentRecognisedBy = string(session.Recognition)
	}
	if report == nil {
		return c
	}
	c.Node.Serial = report.Machine
	c.Node.SerialConfirmedBy = expected.Source
	c.Unseen = report.Unseen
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
	if len(result) > maxEraseReport {
		return nil, errMalformedReport
	}
	err := json.Unmarshal([]byte(result), &report)
	switch {
	case err != nil, len(report.Disks) > maxErasedDisks:
		return nil, errMalformedReport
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
