package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/ingot-metal/ingot/internal/model/attest"
)

// CertificatesPath is the collection of erase certificates.
const CertificatesPath = "/ingot/v1/certificates"

// A CertificateEntry is what a list says of an erase certificate. It is not signed.
type CertificateEntry struct {
	UUID      string         `json:"uuid"`
	CreatedAt time.Time      `json:"created_at"`
	NodeUUID  string         `json:"node_uuid"`
	NodeName  string         `json:"node_name"`
	Step      string         `json:"step"`
	Outcome   attest.Outcome `json:"outcome"`
	Class     attest.Class   `json:"class"`
	Summary   string         `json:"summary"`
}

// ListCertificates returns, oldest first, those that match the parameters
// node, serial and outcome in filter.
func (c *Client) ListCertificates(ctx context.Context, filter url.Values) ([]CertificateEntry, error) {
	return List[CertificateEntry](ctx, c, CertificatesPath, "certificates", filter)
}

// GetCertificate returns a signed file, for attest.Verify.
func (c *Client) GetCertificate(ctx context.Context, uuid string) (file json.RawMessage, err error) {
	err = c.Do(ctx, http.MethodGet, CertificatesPath+"/"+Segment(uuid), nil, &file)
	return file, err
}

// CertificateKey returns the public key of the server's certificates.
func (c *Client) CertificateKey(ctx context.Context) (*attest.Key, error) {
	return call[attest.Key](ctx, c, http.MethodGet, "/ingot/v1/certificate_key", nil)
}
