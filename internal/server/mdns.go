package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/mdns"
	"github.com/miekg/dns"

	"github.com/ingot-metal/ingot/internal/model/config"
)

// announce answers mDNS queries for the API, under Ironic's name and ironic-inspector's.
func (s *Server) announce(ctx context.Context, c *config.Config) error {
	endpoint := c.API.PublicEndpoint
	if endpoint == "" {
		endpoint = map[bool]string{false: "http://", true: "https://"}[c.API.EnableTLS] + s.Addr().String()
	}
	zone, err := newZone(ctx, endpoint)
	if err != nil {
		return fmt.Errorf("[conductor]enable_mdns: %w", err)
	}
	links, err := mdnsLinks(c.MDNS.Interfaces)
	if err != nil {
		return err
	}
	for _, link := range links {
		responder, err := mdns.NewServer(&mdns.Config{Zone: zone, Iface: &link, Logger: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug)})
		if err != nil {
			return fmt.Errorf("cannot serve mDNS on %s: %w", link.Name, err)
		}
		s.closers = append(s.closers, responder.Shutdown)
	}
	s.log.Info("announcing the API by mDNS", "url", endpoint)
	return nil
}

// mdnsLinks returns the interfaces that have those addresses or, with none given, all that can multicast.
func mdnsLinks(addresses []string) (links []net.Interface, err error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	missing := slices.Clone(addresses)
	for _, link := range all {
		own, _ := link.Addrs()
		named := func(address string) bool {
			return slices.ContainsFunc(own, func(a net.Addr) bool { return strings.HasPrefix(a.String(), address+"/") })
		}
		if link.Flags&net.FlagUp != 0 && link.Flags&net.FlagMulticast != 0 && len(own) > 0 && (len(addresses) == 0 || slices.ContainsFunc(addresses, named)) {
			links, missing = append(links, link), slices.DeleteFunc(missing, named)
		}
	}
	if len(links) == 0 || len(missing) > 0 {
		return nil, fmt.Errorf("[mdns]interfaces: no interface that can multicast has the address %s", cmp.Or(strings.Join(missing, ", "), "that mDNS needs"))
	}
	return links, nil
}

const mdnsDomain = "_openstack._tcp.local."

// zone is a URL in the form that Ironic gives it in DNS records.
type zone struct {
	// host is empty if the URL has an address in its place.
	host       string
	addresses  []netip.Addr
	port       uint16
	properties []string
}

func newZone(ctx context.Context, endpoint string) (zone, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(u.Path) > 200 {
		return zone{}, errors.New("[api]public_endpoint must be an http or https URL")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 16)
	if err != nil {
		return zone{}, errors.New("[api]public_endpoint has an invalid port")
	}
	z := zone{port: uint16(port), properties: []string{"protocol=" + u.Scheme}}
	if path := strings.TrimRight(u.Path, "/"); path != "" {
		z.properties = append(z.properties, "path="+path)
	}
	if _, err := netip.ParseAddr(u.Hostname()); err != nil {
		z.host = dns.Fqdn(u.Hostname())
	}
	// ironic-python-agent takes no answer without an address, even beside a name.
	if z.addresses, err = net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname()); err != nil {
		return zone{}, err
	}
	if z.addresses = slices.DeleteFunc(z.addresses, func(a netip.Addr) bool { return !a.Unmap().IsGlobalUnicast() }); len(z.addresses) == 0 {
		return zone{}, fmt.Errorf("other machines cannot reach %s: listen on one address, or set [api]public_endpoint", u.Host)
	}
	return z, nil
}

// Records implements mdns.Zone. Any question about a service gets all its records.
func (z zone) Records(q dns.Question) (records []dns.RR) {
	header := func(name string, kind uint16) dns.RR_Header {
		return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: 120}
	}
	for _, name := range []string{"baremetal." + mdnsDomain, "baremetal-introspection." + mdnsDomain} {
		if strings.EqualFold(q.Name, mdnsDomain) {
			records = append(records, &dns.PTR{Hdr: header(mdnsDomain, dns.TypePTR), Ptr: name})
		} else if !strings.EqualFold(q.Name, name) {
			continue
		}
		host := cmp.Or(z.host, name)
		records = append(records, &dns.SRV{Hdr: header(name, dns.TypeSRV), Target: host, Port: z.port}, &dns.TXT{Hdr: header(name, dns.TypeTXT), Txt: z.properties})
		for _, address := range z.addresses {
			if address = address.Unmap(); address.Is4() {
				records = append(records, &dns.A{Hdr: header(host, dns.TypeA), A: address.AsSlice()})
			} else {
				records = append(records, &dns.AAAA{Hdr: header(host, dns.TypeAAAA), AAAA: address.AsSlice()})
			}
		}
	}
	return records
}
