package api

import (
	"net/http"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/attest"
)

func (a *API) certificateRoutes() []route {
	return []route{a.certificates.listRoute(), {
		pattern: "GET /ingot/v1/certificates/{ident}", summary: "Get a signed erase certificate",
		rule: "certificate:get", reply: wire.SignedCertificate{}, subject: a.certificates, handle: a.certificates.on(sendCertificate),
	}, {
		pattern: "GET /ingot/v1/certificate_key", summary: "Get the public key of erase certificates",
		rule: "certificate:list", reply: attest.Key{}, handle: a.certificateKey,
	}}
}

func sendCertificate(c *call, certificate *model.Certificate) error {
	return c.send(http.StatusOK, []byte(certificate.Document))
}

func (a *API) certificateKey(c *call) error {
	key, err := a.Fleet.Certificates.Key(c.ctx())
	if err != nil {
		return err
	}
	return c.ok(key)
}
