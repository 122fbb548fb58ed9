package serial

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

type portRange struct{ first, last int }

// portRanges is [console]port_range. With none, the kernel picks a port.
type portRanges []portRange

func parseRanges(texts []string) (ranges portRanges, err error) {
	for _, text := range texts {
		from, to, _ := strings.Cut(strings.Replace(text, "-", ":", 1), ":")
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if firstErr != nil || lastErr != nil || first == 0 || last < first {
			return nil, fmt.Errorf("[console]port_range: %q is not two ports, the lower first, as in 10000:20000", text)
		}
		ranges = append(ranges, portRange{int(first), int(last)})
	}
	return ranges, nil
}

// listen binds port, or if that is 0 the first free one.
func (ranges portRanges) listen(host string, port int) (listener net.Listener, err error) {
	if port != 0 || len(ranges) == 0 {
		ranges = portRanges{{port, port}}
	}
	for _, r := range ranges {
		for port := r.first; port <= r.last; port++ {
			if listener, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
				return listener, nil
			}
		}
	}
	return nil, model.Conflict.Errorf("There is no free port for the console: %v", err)
}
