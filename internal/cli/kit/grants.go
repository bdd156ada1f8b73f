package kit

import (
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/pkg/grant"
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
