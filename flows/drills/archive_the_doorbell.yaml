input: {clip: /media/doorbell/visit.mp4}
transcript: I have left the parcel behind the bins.
