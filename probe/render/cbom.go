package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/hybridtls/hybridtls/internal/catalog"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/probe"
)

// CBOM writes a cryptography bill of materials in CycloneDX 1.6, as JSON. Each
// endpoint is a service, which depends on the versions, algorithms and certificates
// that were seen there. Each of those is a component, and stands once.
func CBOM(w io.Writer, audit Audit) error {
	b := bill{known: make(map[string]bool), components: []cdx.Component{}}
	services, dependencies := []cdx.Service{}, []cdx.Dependency{}
	for i, r := range audit.Results {
		ref, uses := fmt.Sprint("endpoint/", i+1), b.addAssets(r)
		services = append(services, service(ref, r))
		dependencies = append(dependencies, cdx.Dependency{Ref: ref, Dependencies: &uses})
	}
	began, version := audit.began()
	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{
		Timestamp:  timestamp(began),
		Lifecycles: &[]cdx.Lifecycle{{Phase: cdx.LifecyclePhaseDiscovery}},
		Tools:      &cdx.ToolsChoice{Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "hybridtls", Version: version}}},
		Properties: &[]cdx.Property{property("targets_without_a_result", audit.Skipped)},
	}
	bom.Components, bom.Services, bom.Dependencies = &b.components, &services, &dependencies
	// EncodeVersion would work on a copy that has lost each level of 0.
	bom.SpecVersion, bom.JSONSchema = cdx.SpecVersion1_6, "http://cyclonedx.org/schema/bom-1.6.schema.json"
	return cdx.NewBOMEncoder(w, cdx.BOMFileFormatJSON).SetPretty(true).Encode(bom)
}

func property(name string, value any) cdx.Property {
	return cdx.Property{Name: "hybridtls:" + name, Value: safetext.Line(fmt.Sprint(value))}
}

func service(ref string, r probe.Result) cdx.Service {
	properties := []cdx.Property{
		property("verdict", r.Verdict), property("next_step", r.NextStep), property("transport", r.Transport), property("time", timestamp(r.Time)),
		property("post_quantum_authentication", r.PostQuantumAuthentication), property("trusted", r.Trusted),
		property("client_certificate_requested", r.ClientCertificateRequested),
		property("required", r.Required), property("enforcement_required", r.Enforced), property("met", r.Met),
		property("key_exchange_step", r.KeyExchangeStep), property("certificate_step", r.CertificateStep),
	}
	for _, why := range r.Unmet {
		properties = append(properties, property("unmet", why))
	}
	if r.Group != "" {
		properties = append(properties, property("group", r.Group))
	}
	for _, finding := range r.Findings {
		properties = append(properties, property("finding", finding))
	}
	if len(r.Untested) > 0 {
		properties = append(properties, property("untested", strings.Join(r.Untested, ", ")))
	}
	return cdx.Service{BOMRef: ref, Name: safetext.Line(r.Host), Description: safetext.Line(r.Summary), Properties: &properties}
}

type bill struct {
	known      map[string]bool
	components []cdx.Component
}

// add adds an asset unless the bill has it, and returns its reference.
func (b *bill) add(id, name string, asset cdx.CryptoProperties, complete func(*cdx.Component)) string {
	ref := string(asset.AssetType) + "/" + id
	if !b.known[ref] {
		b.known[ref] = true
		c := cdx.Component{BOMRef: ref, Type: cdx.ComponentTypeCryptographicAsset, Name: safetext.Line(name), CryptoProperties: &asset}
		if complete != nil {
			complete(&c)
		}
		b.components = append(b.components, c)
	}
	return ref
}

// addAssets returns the references of all that an endpoint uses.
func (b *bill) addAssets(r probe.Result) []string {
	refs := []string{}
	for _, name := range r.Versions {
		protocol := &cdx.CryptoProtocolProperties{Type: cdx.CryptoProtocolTypeTLS, Version: strings.TrimPrefix(name, "TLS ")}
		refs = append(refs, b.add(name, name, cdx.CryptoProperties{AssetType: cdx.CryptoAssetTypeProtocol, ProtocolProperties: protocol}, nil))
	}
	for _, name := range append([]string{r.Group}, r.Groups...) {
		switch {
		case name == "rsa":
			refs = append(refs, b.addAlgorithm(name, cdx.CryptoPrimitivePKE))
		case catalog.Category(name) > 0:
			refs = append(refs, b.addAlgorithm(name, cdx.CryptoPrimitiveKEM))
		case name != "":
			refs = append(refs, b.addAlgorithm(name, cdx.CryptoPrimitiveKeyAgree))
		}
	}
	for _, name := range append([]string{r.Signature}, r.Signatures...) {
		if name != "" {
			refs = append(refs, b.addAlgorithm(name, cdx.CryptoPrimitiveSignature))
		}
	}
	for _, cert := range slices.Concat(chains(r)...) {
		refs = append(refs, b.addCertificate(cert))
	}
	slices.Sort(refs)
	return slices.Compact(refs)
}

func (b *bill) addAlgorithm(name string, primitive cdx.CryptoPrimitive) string {
	algorithm := &cdx.CryptoAlgorithmProperties{Primitive: primitive}
	if level := catalog.Category(name); level > 0 || catalog.IsClassical(name) {
		algorithm.NistQuantumSecurityLevel = &level
	}
	return b.add(name, name, cdx.CryptoProperties{AssetType: cdx.CryptoAssetTypeAlgorithm, AlgorithmProperties: algorithm}, nil)
}

func (b *bill) addCertificate(cert probe.Certificate) string {
	key := &cdx.RelatedCryptoMaterialProperties{
		Type: cdx.RelatedCryptoMaterialTypePublicKey, AlgorithmRef: cdx.BOMReference(b.addAlgorithm(keyOf(cert), cdx.CryptoPrimitiveSignature)),
	}
	if cert.KeyBits > 0 {
		key.Size = &cert.KeyBits
	}
	keyRef := b.add(cert.SHA256, keyOf(cert), cdx.CryptoProperties{AssetType: cdx.CryptoAssetTypeRelatedCryptoMaterial, RelatedCryptoMaterialProperties: key}, nil)
	properties := &cdx.CertificateProperties{
		SubjectName: safetext.Line(cert.Subject), IssuerName: safetext.Line(cert.Issuer), CertificateFormat: "X.509",
		NotValidBefore: timestamp(cert.NotBefore), NotValidAfter: timestamp(cert.NotAfter),
		SignatureAlgorithmRef: cdx.BOMReference(b.addAlgorithm(cert.Signature, cdx.CryptoPrimitiveSignature)),
		SubjectPublicKeyRef:   cdx.BOMReference(keyRef),
	}
	asset := cdx.CryptoProperties{AssetType: cdx.CryptoAssetTypeCertificate, CertificateProperties: properties}
	return b.add(cert.SHA256, cmp.Or(cert.Subject, cert.SHA256), asset, func(c *cdx.Component) {
		details := []cdx.Property{property("serial", cert.Serial)}
		for _, name := range cert.Names {
			details = append(details, property("name", name))
		}
		c.Hashes, c.Properties = &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: cert.SHA256}}, &details
	})
}
