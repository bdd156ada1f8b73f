package kit

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// PolicyOptions is a policy as a command takes it: as a document, or as grants.
type PolicyOptions struct {
	// Source is a file, - or inline JSON.
	Source     string
	Grants     []grant.Grant
	WrittenFor *backend.Server
	// narrows is true for the policy of a key or session.
	narrows bool
}

// Declare gives a command --policy and --grant, which narrow the thing named, such as "the key".
func (o *PolicyOptions) Declare(command *cobra.Command, narrowed string) {
	flags := command.Flags()
	o.narrows = true
	TextFlag(flags, &o.Source, "policy", "narrow "+narrowed+" by this `POLICY`: a file, - or inline JSON")
	GrantFlag(flags, &o.Grants, "narrow "+narrowed+" to")
	command.MarkFlagsMutuallyExclusive("policy", "grant")
	WrittenForFlag(flags, &o.WrittenFor)
}

// WrittenForFlag declares --written-for.
func WrittenForFlag(flags *pflag.FlagSet, target **backend.Server) {
	ServerFlag(flags, target, "written-for", "translate the policy from this `SERVER`")
}

// SuitsServer reports whether Document asks which server this is, and returns a policy that is meant for it.
func (o PolicyOptions) SuitsServer() bool { return len(o.Grants) > 0 || o.WrittenFor != nil }

// Document returns the policy, or nil if none was given. It warns of what cannot keep its meaning on the server.
func (o PolicyOptions) Document(ctx context.Context, input *Input, admin *client.Client) (*policy.Document, error) {
	switch {
	case o.WrittenFor != nil && o.Source == "":
		return nil, iam.Errorf(iam.InvalidInput, "--written-for is about a policy document, and none is given")
	case len(o.Grants) > 0:
		return o.documentOfGrants(ctx, input.ui, admin)
	}
	document, err := input.Policy(o.Source)
	if err != nil || o.WrittenFor == nil {
		return document, err
	}
	kind := translate.KindPolicy
	if o.narrows {
		kind = translate.KindKey
	}
	translation, err := admin.TranslatePolicy(ctx, kind, document, o.WrittenFor)
	WarnOfDifferences(input.ui, translation, "this server")
	return translation.Document, err
}

func (o PolicyOptions) documentOfGrants(
	ctx context.Context, out *ui.Printer, admin *client.Client,
) (document *policy.Document, err error) {
	var caveats []string
	write := grant.Policy
	if o.narrows {
		write = grant.Narrowing
	}
	err = admin.ReadByTraits(ctx, func(ctx context.Context, server *backend.Server) error {
		document, caveats = write(server, o.Grants), bucket.GrantCaveats(ctx, admin, server, o.Grants)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, caveat := range caveats {
		out.Warn("%s", caveat)
	}
	return document, nil
}

// WarnOfMisreading says where a document limits less than it seems to.
// It follows the request that saved the document, since by then the server is known without a probe.
func (o PolicyOptions) WarnOfMisreading(
	ctx context.Context, out *ui.Printer, admin *client.Client, document *policy.Document,
) {
	if document != nil && o.narrows {
		if product, err := admin.Product(ctx); err == nil {
			for _, caveat := range grant.NarrowingCaveats(backend.Unversioned(product), document) {
				out.Warn("%s", caveat)
			}
		}
	}
	o.WarnOfWeakDenies(ctx, out, admin, document)
}

// WarnOfWeakDenies is the part of WarnOfMisreading that holds for a session's policy too.
func (o PolicyOptions) WarnOfWeakDenies(
	ctx context.Context, out *ui.Printer, admin *client.Client, document *policy.Document,
) {
	if !document.HasDeny() || o.SuitsServer() {
		return
	}
	product, err := admin.Product(ctx)
	if err != nil {
		return
	}
	for _, finding := range document.WeakDenies(backend.Unversioned(product)) {
		out.Warn("a Deny stops less than it seems to: %s", finding)
	}
}

// WarnOfDifferences says what a translation gains and loses on the server named.
func WarnOfDifferences(out *ui.Printer, translation translate.Translation, server string) {
	for _, row := range access.Rows(translation.Gains) {
		out.Warn("On %s it gains %s.", server, row)
	}
	for _, row := range access.Rows(translation.Losses) {
		out.Warn("On %s it loses %s.", server, row)
	}
	for _, key := range translation.Spoofable {
		out.Warn("On %s a caller can spoof %s, and so pass the test of it.", server, key)
	}
	if translation.Doubt != "" {
		out.Warn("It may allow more or less on %s: %s.", server, translation.Doubt)
	}
}
