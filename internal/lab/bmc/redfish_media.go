package bmc

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const (
	mediaPath    = managerPath + "/VirtualMedia"
	insertAction = "Actions/VirtualMedia.InsertMedia"
	ejectAction  = "Actions/VirtualMedia.EjectMedia"
)

// mediaSlots gives the MediaTypes of each drive. An image is only noted: it is
// never fetched, and the machine does not see it.
var mediaSlots = map[string][]string{"1": {"Floppy", "USBStick"}, "2": {"CD", "DVD"}, "3": {"CD", "DVD"}}

func (t tree) addMedia(images map[string]string) {
	var members []string
	for _, id := range slices.Sorted(maps.Keys(mediaSlots)) {
		uri := mediaPath + "/" + id
		members = append(members, uri)
		t.add(uri, "VirtualMedia.v1_3_0", object{
			"MediaTypes": mediaSlots[id], "Image": nil, "Inserted": false, "ConnectedVia": "NotConnected", "WriteProtected": true,
			"Actions": object{
				"#VirtualMedia.InsertMedia": object{"target": uri + "/" + insertAction},
				"#VirtualMedia.EjectMedia":  object{"target": uri + "/" + ejectAction},
			},
		})
		if images[id] != "" {
			maps.Copy(t[uri], object{"Image": images[id], "Inserted": true, "ConnectedVia": "URI"})
		}
	}
	t.collect(mediaPath, "VirtualMedia", members...)
}

// changeMedia takes the two actions, and the PATCH that came before them.
func (s *redfish) changeMedia(w http.ResponseWriter, r *http.Request, below string) {
	id, action, _ := strings.Cut(below, "/")
	var body struct {
		Image, TransferProtocolType string
		Inserted, WriteProtected    bool
	}
	switch request := r.Method + " " + action; {
	case mediaSlots[id] == nil || !slices.Contains([]string{"POST " + insertAction, "POST " + ejectAction, "PATCH "}, request):
		refuse(w, http.StatusNotFound, "ResourceMissingAtURI", "There is no resource at this URI.")
	case !decode(w, r, &body):
	case action == insertAction && body.Image == "":
		refuse(w, http.StatusBadRequest, "ActionParameterMissing", "The parameter Image is required.")
	case action == ejectAction || body.Image == "":
		answerAction(w, s.change("eject "+id, func() error {
			delete(s.images, id)
			return nil
		}))
	default:
		answerAction(w, s.change("insert "+id, func() error {
			if s.images[id] != "" {
				return errors.New("the drive holds an image")
			}
			s.images[id] = body.Image
			return nil
		}))
	}
}
