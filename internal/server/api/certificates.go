package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/attest"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

const certificatesPath = "/ingot/v1/certificates"

func (a *API) certificateRoutes() []route {
	certificates := certificateResource()
	return []route{
		get(certificatesPath, 0, func(c *call) error {
			c.version = maxVersion // Ingot's own routes have no microversions.
			return certificates.list(c, false)
		}).listing(certificates),
		get(certificatesPath+"/{ident}", 0, func(c *call) error {
			certificate, err := certificates.fetch(c)
			if err != nil {
				return err
			}
			return c.send(http.StatusOK, []byte(certificate.Document))
		}),
		get("/ingot/v1/certificate_key", 0, func(c *call) error {
			key, err := a.Store.CertificateKey(c.ctx())
			if err != nil {
				return err
			}
			return c.ok(attest.Publish(key))
		}),
	}
}

// certificateTarget goes by who held the node when it was erased: a later
// holder learns nothing of an earlier one, who keeps the proof.
func certificateTarget(c *model.Certificate) policy.Target {
	return policy.Target{NodeOwner: c.Owner, NodeLessee: c.Lessee}
}

func certificateResource() *resource[model.Certificate] {
	return &resource[model.Certificate]{
		plural: "certificates", nameless: true, table: store.Certificates,
		record: func(c *model.Certificate) *model.Record { return &c.Record },
		fields: []field[model.Certificate]{
			uuidField("uuid", func(c *model.Certificate) *string { return &c.UUID }),
			timeField("created_at", func(c *model.Certificate) time.Time { return c.CreatedAt }),
			uuidField("node_uuid", func(c *model.Certificate) *string { return &c.NodeUUID }),
			textField("node_name", 0, func(c *model.Certificate) *string { return &c.NodeName }),
			textField("owner", 0, func(c *model.Certificate) *string { return &c.Owner }),
			textField("lessee", 0, func(c *model.Certificate) *string { return &c.Lessee }),
			textField("step", 0, func(c *model.Certificate) *string { return &c.Step }),
			textField("outcome", 0, func(c *model.Certificate) *string { return &c.Outcome }),
			textField("class", 0, func(c *model.Certificate) *string { return &c.Class }),
			textField("summary", 0, func(c *model.Certificate) *string { return &c.Summary }),
		},
		filters: []filter{
			{"node", 0, certificatesOfNode}, equalFilter("outcome", 0),
			{"serial", 0, func(_ *call, q *query) store.Cond { return store.Contains("serials", "\n"+q.values["serial"]+"\n") }},
		},
		selfLinks: func(b []byte, c *call, certificate *model.Certificate) []byte {
			return appendJSON(b, []link{{c.baseURL() + certificatesPath + "/" + certificate.UUID, "self"}})
		},
	}
}

// certificatesOfNode takes a name for the node that has it now, so that a new
// machine is not credited with the erase of one that had its name before.
func certificatesOfNode(c *call, q *query) store.Cond {
	ident := q.values["node"]
	if id, isUUID := model.ParseUUID(ident); isUUID {
		return store.Equal("node_uuid", id)
	}
	if !isIdent(ident) {
		q.note(model.Invalid.Errorf("The parameter node must be a UUID or a name."))
	}
	n, _, err := lookUp(c, c.read(), store.Nodes, ident)
	if err == nil {
		return store.Equal("node_uuid", n.UUID)
	}
	if !errors.Is(err, model.NotFound) {
		q.note(err)
	}
	return store.In("node_name", ident)
}
