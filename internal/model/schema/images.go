package schema

import "github.com/ingot-metal/ingot/internal/model"

// ImageKind is the kind of Images.
const ImageKind Kind = "image"

func imageRecord(i *model.Image) *model.Record { return &i.Record }
func ownerOfImage(i *model.Image) *string      { return &i.Owner }

var imageManager = either(systemMember, ownerOf(ImageKind, "manager"), ownerOf(ImageKind, "service"))

// Images are the disk images of the library. Whoever may get one may deploy it.
var Images = declare(Resource[model.Image]{
	Info: Info{
		Kind: ImageKind, Noun: "image", Path: "/ingot/v1/images",
		Rules: Rules{
			List:    Rule{"image:list", anyReader},
			ListAll: Rule{"image:list_all", systemReader},
			Get:     Rule{"image:get", either(systemReader, ownerOf(ImageKind, "reader"), ownerOf(ImageKind, "service"))},
			Create:  Rule{"image:create", either(systemMember, "role:service", "role:manager")},
			Update:  Rule{"image:update", imageManager},
			Delete:  Rule{"image:delete", imageManager},
			Assign:  Rule{"image:update:owner", systemMember},
			// The server can reach networks that a project must not.
			More: []Rule{{"image:create:from_url", systemMember}},
		},
		Forwarding: NotForwarded,
		Command: Command{
			Summary: "Keep disk images for deploys",
			Words:   "image", Arg: "IMAGE", Sample: "debian13", Plural: "images", Columns: "name format size boots owner public",
			Setting: "--public",
		},
	},
	Owner:  ownedByProject(ImageKind, ownerOfImage).unlessPublic(func(i *model.Image) bool { return i.Public }),
	Record: imageRecord,
	Fields: withRecordFields(imageRecord,
		// Nodes refer to an image by its name, so that never changes.
		textField("name", 255, func(i *model.Image) *string { return &i.Name }).set(OnCreate).required(),
		descriptionField(255, func(i *model.Image) *string { return &i.Description }),
		textField("owner", 255, ownerOfImage).set(Writable).flag("the `PROJECT` that owns it"),
		boolField("public", func(i *model.Image) *bool { return &i.Public }).set(Writable).
			patchedUnder(Rule{"image:update:public", systemMember}).flag("the mark that lets every project use it"),
		textField("sha256", 0, func(i *model.Image) *string { return &i.Digest }),
		numberField[int64]("size", func(i *model.Image) *int64 { return &i.Size }),
		contentsField("format", String, func(c model.ImageContents) any { return c.Format }),
		contentsField("boots", Array, func(c model.ImageContents) any { return c.Boots() }),
		contentsField("warnings", Array, func(c model.ImageContents) any { return c.Warnings() }),
		contentsField("contents", Object, func(c model.ImageContents) any { return c }),
	),
})

// contentsField shows a part of what was found in an image.
func contentsField(name string, kind Type, part func(model.ImageContents) any) Field[model.Image] {
	show := func(b []byte, _ *View, i *model.Image) []byte { return AppendJSON(b, part(i.Contents)) }
	return derivedField(name, kind, show).storedIn("contents")
}
