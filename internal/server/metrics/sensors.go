package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// missedReadings is how many readings may fail before the last values are no
// longer shown: a dead BMC must not look like a steady temperature.
const missedReadings = 3

var (
	sensorValue = prometheus.NewDesc("ingot_node_sensor", "The latest reading of a BMC's sensor.",
		[]string{"node_uuid", "node_name", "type", "sensor", "unit"}, nil)
	sensorsRead = prometheus.NewDesc("ingot_node_sensors_read_timestamp_seconds", "When a node's sensors were last read.",
		[]string{"node_uuid", "node_name"}, nil)
)

// sensors shows the stored readings, so a scrape never waits for a BMC.
type sensors struct {
	store    *store.Store
	interval time.Duration
}

func (sensors) Describe(out chan<- *prometheus.Desc) {
	out <- sensorValue
	out <- sensorsRead
}

func (s sensors) Collect(out chan<- prometheus.Metric) {
	err := store.SensorReports.Each(s.store.Read(context.Background()), func(nodeUUID, nodeName string, report model.SensorReport) {
		out <- prometheus.MustNewConstMetric(sensorsRead, prometheus.GaugeValue, float64(report.ReadAt.Unix()), nodeUUID, nodeName)
		if time.Since(report.ReadAt) > (missedReadings+1)*s.interval {
			return
		}
		// BMCs give several sensors one name, and a repeated series fails the whole scrape.
		seen := map[model.Sensor]bool{}
		for _, sensor := range report.Sensors {
			series := model.Sensor{Type: sensor.Type, Name: sensor.Name, Unit: sensor.Unit}
			for n := 2; seen[series]; n++ {
				series.Name = fmt.Sprintf("%s #%d", sensor.Name, n)
			}
			seen[series] = true
			out <- prometheus.MustNewConstMetric(sensorValue, prometheus.GaugeValue, sensor.Value, nodeUUID, nodeName, series.Type, series.Name, series.Unit)
		}
	})
	if err != nil {
		out <- prometheus.NewInvalidMetric(sensorValue, err)
	}
}
