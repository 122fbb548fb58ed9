package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"github.com/beevik/ntp"
)

// A machine's clock can be wrong by years, and then no certificate is valid.
// The agent learns the time from the Date of its server's replies. What follows
// is for a clock so wrong that the server's own certificate is refused.

// validFrom returns the moment from which a certificate that was refused with
// err will pass every check, if that lies ahead. An authority has then vouched
// that the clock is behind. A certificate that has expired gives no such moment,
// since it may really have.
func validFrom(err error, host string, authorities *x509.CertPool) (time.Time, bool) {
	refused, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok || len(refused.UnverifiedCertificates) == 0 {
		return time.Time{}, false
	}
	leaf := refused.UnverifiedCertificates[0]
	options := x509.VerifyOptions{DNSName: host, Roots: authorities, Intermediates: x509.NewCertPool(), CurrentTime: leaf.NotBefore}
	for _, intermediate := range refused.UnverifiedCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
		if intermediate.NotBefore.After(options.CurrentTime) {
			options.CurrentTime = intermediate.NotBefore
		}
	}
	_, err = leaf.Verify(options)
	return options.CurrentTime, err == nil && options.CurrentTime.After(time.Now())
}

// setClockByNTP asks until the time server answers, which takes the network to be up.
func (a *Agent) setClockByNTP(ctx context.Context) {
	delays := retryDelays(30 * time.Second)
	for attempt := 0; ctx.Err() == nil; attempt++ {
		now, err := ntp.Time(a.settings.NTPServer)
		if err == nil {
			a.host.setClock(now)
			return
		}
		if attempt == 5 {
			a.log.Warn("the time server has no answer yet", "server", a.settings.NTPServer, "error", err)
		}
		pause(ctx, delays.NextBackOff(), nil)
	}
}
