package tunnel

import (
	"crypto/tls"
	"errors"

	"github.com/hybridtls/hybridtls/ech"
)

// loadECH reads a client's config, or a server's keys. Only the first file's are
// given to clients whose config is out of date, and the others are being retired.
func (c *Credentials) loadECH() (err error) {
	if name := c.source.ECHConfigFile; name != "" {
		c.Config.EncryptedClientHelloConfigList, err = ech.LoadConfigList(name)
		return err
	}
	for i, name := range c.source.ECHKeyFiles {
		keys, err := ech.LoadKeys(name)
		if err != nil {
			return err
		}
		for _, key := range keys {
			key.SendAsRetry = i == 0
			c.Config.EncryptedClientHelloKeys = append(c.Config.EncryptedClientHelloKeys, key)
		}
	}
	return nil
}

// afterRejection returns the config for a second dial, if the first has failed only
// because the server has newer ECH keys (RFC 9849, Section 6.1.6). It never turns ECH off.
func afterRejection(config *tls.Config, err error) *tls.Config {
	rejection, ok := errors.AsType[*tls.ECHRejectionError](err)
	if !ok || len(rejection.RetryConfigList) == 0 {
		return nil
	}
	config = config.Clone()
	config.EncryptedClientHelloConfigList = rejection.RetryConfigList
	return config
}
