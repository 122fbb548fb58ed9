package hardware

import "strings"

// isRAIDVolume tells a controller's volume from a drive that it passes through.
// No standard says which is which, so this goes by the ways of each Linux driver.
func isRAIDVolume(d Disk, at place) bool {
	// Dell's and HPE's boot devices pose as one SATA or NVMe drive.
	for _, model := range []string{"DELLBOSS", "Dell BOSS", "NS204i"} {
		if strings.Contains(d.Model, model) {
			return true
		}
	}
	if at.host == "" || at.hctl == "" {
		return false
	}
	channel := strings.Split(at.hctl, ":")[1]
	switch classAttribute(at.host, "scsi_host", "proc_name") {
	case "megaraid_sas":
		return channel != "0" && channel != "1"
	case "hpsa", "smartpqi":
		return strings.HasPrefix(text(at.scsi, "raid_level"), "RAID")
	case "aacraid":
		return channel == "0"
	case "mptsas", "mpt2sas", "mpt3sas":
		return channel == "1"
	case "mpi3mr":
		return at.transport != "sas" && d.Vendor != "NVMe"
	case "arcmsr":
		return true
	}
	return false
}
