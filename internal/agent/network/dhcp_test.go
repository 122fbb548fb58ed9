package network

import (
	"fmt"
	"net"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

func TestClasslessRoutesReplaceTheRouter(t *testing.T) {
	ack, err := dhcpv4.New(dhcpv4.WithRouter(net.IPv4(192, 0, 2, 1)))
	if got := fmt.Sprint(routesOf(ack)); err != nil || got != "[route to 0.0.0.0/0 via 192.0.2.1]" {
		t.Errorf("got %s, %v", got, err)
	}
	ack.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionClasslessStaticRoute, []byte{8, 10, 192, 0, 2, 9}))
	if got := fmt.Sprint(routesOf(ack)); got != "[route to 10.0.0.0/8 via 192.0.2.9]" {
		t.Errorf("got %s", got)
	}
}
