# python train.py configs/mplight.yaml
agent: mplight
scenario: grid-2x2
minutes: 2
slots: 64
