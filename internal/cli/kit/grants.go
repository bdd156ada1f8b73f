package kit

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/policy"
)

// GrantFlag declares the repeatable --grant. The purpose opens its help, such as "narrow the key to".
func GrantFlag(flags *pflag.FlagSet, grants *[]grant.Grant, purpose string) {
	add := func(text string) error {
		parsed, err := grant.Parse(text)
		if err == nil {
			*grants = append(*grants, parsed)
		}
		return err
	}
	flags.Var(ParsedFlag{Kind: "string", Repeats: true, Parse: add}, "grant",
		purpose+" this `GRANT`, such as rw:ledger or read,list:lake/raw/; repeat it for more")
}

// PolicyOptions is a policy as a command takes it: as a document, or as grants.
type PolicyOptions struct {
	// Source is a file, - or inline JSON.
	Source string
	Grants []grant.Grant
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
}

// Document returns the policy, or nil if none was given. Only for grants does it ask which server this is,
// and it warns of any that cannot keep its meaning there.
func (o PolicyOptions) Document(ctx context.Context, input *Input, admin *client.Client) (*policy.Document, error) {
	if len(o.Grants) == 0 {
		return input.Policy(o.Source)
	}
	var document *policy.Document
	var caveats []string
	write := grant.Policy
	if o.narrows {
		write = grant.Narrowing
	}
	err := admin.ReadByTraits(ctx, func(ctx context.Context, server *backend.Server) error {
		document, caveats = write(server, o.Grants), bucket.GrantCaveats(ctx, admin, server, o.Grants)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, caveat := range caveats {
		input.ui.Warn("%s", caveat)
	}
	return document, nil
}
