"""How a row's value scatters about its true value, learnt from the errors that the rows state."""
