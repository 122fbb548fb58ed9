package redfish

import (
	"io"
	"net/http"
	"testing"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const (
	drives   = "/redfish/v1/Managers/1/VirtualMedia"
	insertCD = "POST " + drives + "/2/Actions/VirtualMedia.InsertMedia"
	ejectCD  = "POST " + drives + "/2/Actions/VirtualMedia.EjectMedia"
	iso      = "https://me:s3cret-word@127.0.0.1/a.iso?sig=s3cret-sig"
)

// record keeps the bodies of a route's requests, and lets refuse take the first.
func (r *rig) record(route string, refuse http.HandlerFunc) *[]string {
	var bodies []string
	r.on(route, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		setBody(req, body)
		r.mu.Lock()
		bodies = append(bodies, string(body))
		r.mu.Unlock()
		if refuse != nil && r.count(route) == 1 {
			refuse(w, req)
		} else {
			r.pass.ServeHTTP(w, req)
		}
	})
	return &bodies
}

func TestInsertMediaQuirks(t *testing.T) {
	const noProtocol = `{"error":{"@Message.ExtendedInfo":[{"MessageId":"Base.1.8.ActionParameterMissing","MessageArgs":["TransferProtocolType"]}]}}`
	for name, c := range map[string]struct {
		quirk   func(*rig)
		actions []string
		problem string
	}{
		"drives under the system": {func(r *rig) {
			r.change(getSystem, object{"VirtualMedia": link("/own")})
			r.on("GET /own", answer(200, `{"Members":[{"@odata.id":"`+drives+`/3"}]}`))
		}, []string{"insert 3"}, ""},
		"a dead link under the system": {func(r *rig) { r.change(getSystem, object{"VirtualMedia": link("/gone")}) }, []string{"insert 2"}, ""},
		"only PATCH":                   {func(r *rig) { r.change("GET "+drives+"/2", object{"Actions": nil}) }, []string{"insert 2"}, ""},
		"a drive that takes nothing": {func(r *rig) {
			r.on(insertCD, answer(405, ""))
			r.on("PATCH "+drives+"/2", answer(405, ""))
		}, []string{"insert 3"}, ""},
		"the protocol is demanded": {func(r *rig) { r.first(1, insertCD, answer(400, noProtocol)) }, []string{"insert 2"}, ""},
		"500 for a while":          {func(r *rig) { r.first(2, insertCD, answer(500, "")) }, []string{"insert 2"}, ""},
		"a lost answer":            {func(r *rig) { r.on(insertCD, r.loseAnswer) }, []string{"insert 2"}, ""},
		"a lost request":           {func(r *rig) { r.on(insertCD, hangUp) }, nil, "may have carried it out"},
		"accepted and ignored":     {func(r *rig) { r.on(insertCD, answer(204, "")) }, nil, "does not show it"},
		"no drive takes it": {func(r *rig) {
			echo := answer(400, `{"error":{"message":"cannot mount `+iso+` with s3cret-word"}}`)
			r.on(insertCD, echo)
			r.on("POST "+drives+"/3/Actions/VirtualMedia.InsertMedia", echo)
		}, nil, "none of 2 virtual drives"},
		"still shown after an eject": {func(r *rig) {
			r.first(2, "GET "+drives+"/2", answer(200, `{"MediaTypes":["CD"],"Inserted":true,"Image":"`+iso+`"}`))
		}, []string{"eject 2", "insert 2"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, quick())
			c.quirk(r)
			if err := r.InsertMedia(t.Context(), r.target, driver.MediaCDROM, iso); c.problem == "" {
				must(t, err)
			} else {
				fails(t, err, model.DeviceFailed, c.problem)
			}
			same(t, r.bmc.Actions(), c.actions...)
		})
	}
}

func TestMediaBodies(t *testing.T) {
	r := newRig(t, quick())
	inserts := r.record(insertCD, answer(400, `{"error":{"message":"TransferProtocolType is missing"}}`))
	ejects := r.record(ejectCD, nil)
	must(t, r.InsertMedia(t.Context(), r.target, driver.MediaCDROM, "smb://127.0.0.1/a.iso"))
	must(t, r.EjectMedia(t.Context(), r.target))
	r.mu.Lock()
	defer r.mu.Unlock()
	same(t, *inserts, `{"Image":"smb://127.0.0.1/a.iso"}`, `{"Image":"smb://127.0.0.1/a.iso","TransferProtocolType":"CIFS"}`)
	same(t, *ejects, "{}")
}

func TestAnIgnoredEjectFails(t *testing.T) {
	r := newRig(t, quick())
	must(t, r.InsertMedia(t.Context(), r.target, driver.MediaCDROM, iso))
	r.on(ejectCD, answer(204, ""))
	fails(t, r.EjectMedia(t.Context(), r.target), model.DeviceFailed, "does not show it")
	r.on(ejectCD, answer(405, ""))
	must(t, r.EjectMedia(t.Context(), r.target))
	same(t, r.bmc.Actions(), "insert 2", "eject 2")
}
