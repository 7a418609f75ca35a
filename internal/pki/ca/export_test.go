package ca

const DefaultCAValidity = defaultCAValidity
